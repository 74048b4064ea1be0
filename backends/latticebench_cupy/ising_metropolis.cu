// One phase of an Ising Metropolis sweep. A thread takes a pair of columns and goes down `march` rows,
// which spreads the cost of its set-up and finds the row above still in cache.

INLINE void update_phase(const Job& job, const Group& group, const Move& move, const Phase phase) {
    const u32 pairs = (phase.right - phase.left + 1) / 2;
    const u32 bands = (phase.bottom - phase.top + job.march - 1) / job.march;
    const u32 antiparallel = move.plan->antiparallel;
    u32* const spins = group.spins;
    Plane highest[12];
#pragma unroll
    for (int k = 0; k < 12; k++) highest[k] = move.plan->planes[k];
    for (u32 item = group.first; item < pairs * bands; item += group.stride) {
        const u32 top = phase.top + item / pairs * job.march, bottom = min(top + job.march, phase.bottom);
        const u32 pair = phase.left + item % pairs * 2;
#pragma unroll 1
        for (u32 row = top; row < bottom; row++) {
            const u32 column = pair + ((row + pair + phase.colour) & 1), index = row * job.columns + column;
            if (column >= phase.right) continue;
            const u32 word = spins[index], centre = word ^ antiparallel;
            const u32 left = centre ^ spins[left_of(job, column, index)];
            const u32 right = centre ^ spins[right_of(job, column, index)];
            const u32 up = centre ^ above(job, spins, row, index), down = centre ^ below(job, spins, row, index);
            const FlipThreshold threshold = {left | right | up | down,
                                             (left & right) | (up & down) | ((left | right) & (up | down))};
            spins[index] = word ^ under_threshold(move, SWEEP, index, ~0u, threshold, highest);
        }
    }
}
