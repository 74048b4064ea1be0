// The XY model. A block keeps one chain for a whole call: all its cosines, and then all its sines.

struct Arrow {
    float x, y;

    INLINE float dot(Arrow other) const { return x * other.x + y * other.y; }
};

INLINE Arrow turn(u32 word, float reach) {
    const float tangent = reach * (2 * uniform(word) - 1), factor = 2 / (1 + tangent * tangent);
    return {factor - 1, factor * tangent};
}

KERNEL run_xy(float* chains, const int* __restrict__ order, const int* __restrict__ colours,
              const int* __restrict__ neighbours, Label* all_labels, float* out, u64 step, u64 thin, u64 records, u32 sites,
              u32 colour_count, u32 key0, u32 key1, u32 sweeps, u32 clusters, float strength, float reach) {
    const Graph graph{order, colours, neighbours, sites, colour_count, 2, key0, key1};
    const u64 chain = blockIdx.x;
    float* spins = chains + chain * 2 * sites;
    const auto spin = [&](u32 i) { return Arrow{spins[i], spins[sites + i]}; };
    for (u64 record = 0; record < records; record++) {
        for (const u64 end = step + thin; step < end; step++) {
            for (u32 sweep = 0; sweep < sweeps; sweep++) {
                for_each_colour<2>(graph, step * sweeps + sweep, 0, [&](u32 i, u32 proposal, u32 chance) {
                    Arrow field{0, 0}, own = spin(i);
                    for (u32 k = 0; k < 4; k++) {
                        const Arrow other = spin(graph.neighbour(i, k));
                        field = {field.x + other.x, field.y + other.y};
                    }
                    const Arrow by = turn(proposal, reach), turned{own.x * by.x - own.y * by.y, own.x * by.y + own.y * by.x};
                    if (uniform(chance) < expf(strength * field.dot({turned.x - own.x, turned.y - own.y}))) own = turned;
                    if (const float square = field.dot(field); square > (float)WEAKEST_FIELD) {
                        const float factor = 2 * own.dot(field) / square;
                        own = {factor * field.x - own.x, factor * field.y - own.y};
                    }
                    const float restoring = 1.5f - 0.5f * own.dot(own);  // Newton's step towards a length of 1.
                    spins[i] = own.x * restoring;
                    spins[sites + i] = own.y * restoring;
                });
            }
            if (!clusters) continue;
            const Arrow axis = turn(graph.draw(SPIN_MIRROR, step, 0).words[0], 1);
            for_each_cluster(graph, all_labels + chain * sites, SPIN_BOND, step, 0,
                [&](u32 i, u32 other, u32, u32 word) { return bonded(strength * spin(i).dot(axis) * spin(other).dot(axis), word); },
                [&](u32 i, bool coin, bool) {
                    const float shift = coin ? 2 * spin(i).dot(axis) : 0;
                    spins[i] -= shift * axis.x;
                    spins[sites + i] -= shift * axis.y;
                });
        }
        for (u32 i = threadIdx.x; i < 2 * sites; i += blockDim.x) out[(chain * records + record) * 2 * sites + i] = spins[i];
        __syncthreads();
    }
}
