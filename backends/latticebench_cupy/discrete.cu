// The discrete spin models. A block keeps one chain, with all its rungs, for a whole call.

typedef signed char Spin;

// The sum of a value over the block, which every thread gets.
INLINE int block_total(int value, int* total) {
    if (threadIdx.x == 0) *total = 0;
    __syncthreads();
    if (value) atomicAdd(total, value);
    __syncthreads();
    value = *(volatile int*)total;
    __syncthreads();
    return value;
}

// The tables of a DiscretePlan. Those of one spin s are indexed by s + 1, and those of two by pair_index.
struct Tables {
    const int *pairs, *singles, *codes, *gauge;
    const double* weights;
    const u32 *thresholds, *cuts;
    u32 surroundings;
};

INLINE int pair_index(Spin first, Spin second) { return 3 * first + second + 4; }

// This thread's part of sum k: over a kind of link or, after the last of those, over the sites.
INLINE int part_of_sum(const Graph& graph, const Tables& tables, const Spin* spins, u32 k) {
    int part = 0;
    for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x) {
        part += k < graph.links ? tables.pairs[9 * k + pair_index(spins[i], spins[graph.neighbour(i, k)])]
                                : tables.singles[spins[i] + 1];
    }
    return part;
}

// How much greater sum k is in one lattice than in another.
INLINE int change_of_sum(const Graph& graph, const Tables& tables, const Spin* from, const Spin* to, u32 k,
                         int* total) {
    return block_total(part_of_sum(graph, tables, to, k) - part_of_sum(graph, tables, from, k), total);
}

// Accepts with the probability share x min(1, exp(-rise)), rounded as on every other backend.
INLINE bool accepted(double rise, u32 word, double share) {
    const double bounded = rise < 0 ? 0 : rise > 64 ? 64 : rise, scale = 2u << SQUARINGS;
    double chance = (scale - bounded) / (scale + bounded);
    for (u32 n = 0; n < SQUARINGS; n++) chance *= chance;
    return word + 0.5 < chance * (share * 4294967296.0);
}

// Draws each spin afresh, given its neighbours.
INLINE void heat_bath(const Graph& graph, const Tables& tables, Spin* spins, u32 rung, u64 move) {
    for_each_colour<4>(graph, move, rung, [&](u32 i, u32 word, u32) {
        u32 low = 2 * rung * tables.surroundings;
        for (u32 k = 0; k < 2 * graph.links; k++) low += tables.codes[3 * k + spins[graph.neighbour(i, k)] + 1];
        const u32 high = low + tables.surroundings, drawn = max(word, 1u);
        spins[i] = (drawn > tables.thresholds[low]) + (drawn > tables.thresholds[high]) - 1;
    });
}

// A Swendsen-Wang move on the signs.
INLINE void flip_signs(const Graph& graph, const Tables& tables, Spin* spins, u32 rung, u64 step,
                       volatile Label* labels) {
    const auto kept = [&](u32 i, u32 other, u32 link, u32 word) {
        return max(word, 1u) > tables.cuts[9 * (rung * graph.links + link) + pair_index(spins[i], spins[other])];
    };
    for_each_cluster(graph, labels, SPIN_BOND, step, rung, kept, [&](u32 i, bool coin, bool) {
        if (coin) spins[i] = -spins[i];
    });
}

// Offers to empty every occupied site, and to fill each cluster of vacancies with a sign of its own.
// The NumPy backend's `jump` explains `surplus` and `mixed`.
INLINE void jump(const Graph& graph, const Tables& tables, Spin* spins, u32 rung, u64 step,
                 volatile Label* labels, Spin* offer, int* total) {
    const int* gauge = tables.gauge;
    int mixed = 0, surplus = 0;
    const auto alike = [&](u32 i, u32 other, u32, u32) {
        mixed |= spins[i] * gauge[i] * spins[other] * gauge[other] < 0;
        return !spins[i] == !spins[other];
    };
    for_each_cluster(graph, labels, SPIN_JUMP, step, rung, alike, [&](u32 i, bool coin, bool first) {
        const int sign = coin ? -gauge[i] : gauge[i];
        offer[i] = spins[i] ? 0 : sign;
        if (first) surplus += spins[i] ? 1 : -1;
    });
    const double* weights = tables.weights + rung * (graph.links + 1);
    double rise = 0;
    for (u32 k = 0; k <= graph.links; k++)
        rise += __dmul_rn(weights[k], change_of_sum(graph, tables, spins, offer, k, total));
    rise += __dmul_rn(LN_2, block_total(surplus, total));
    const bool reversible = !block_total(mixed, total);
    if (reversible && accepted(rise, graph.draw(SPIN_JUMP, step, graph.sites, rung).words[0], JUMP_SHARE))
        for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x) spins[i] = offer[i];
    __syncthreads();
}

// Offers to swap the lattices of a rung and of the one above.
INLINE void swap_rungs(const Graph& graph, const Tables& tables, Spin* ladder, u32 rung, u64 step, int* total) {
    Spin *cold = ladder + (u64)rung * graph.sites, *warm = cold + graph.sites;
    const u32 sums = graph.links + 1;
    const double* weights = tables.weights + rung * sums;
    double rise = 0;
    for (u32 k = 0; k < sums; k++)
        rise += __dmul_rn(weights[k] - weights[k + sums], change_of_sum(graph, tables, cold, warm, k, total));
    if (accepted(rise, graph.draw(SPIN_SWAP, step, 0, rung).words[0], 1)) {
        for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x) {
            const Spin below = cold[i];
            cold[i] = warm[i];
            warm[i] = below;
        }
    }
    __syncthreads();
}

KERNEL run_discrete(Spin* ladders, const int* __restrict__ order, const int* __restrict__ colours,
                    const int* __restrict__ neighbours, const int* __restrict__ pairs,
                    const int* __restrict__ singles, const double* __restrict__ weights,
                    const int* __restrict__ codes, const u32* __restrict__ thresholds,
                    const u32* __restrict__ cuts, const int* __restrict__ gauge, Label* all_labels, Spin* offers,
                    int* totals, Spin* out, long long* out_sums, u64 step, u64 thin, u64 records, u32 sites,
                    u32 colour_count, u32 links, u32 key0, u32 key1, u32 sweeps, u32 clusters, u32 jumps,
                    u32 rungs, u32 surroundings) {
    const Graph graph{order, colours, neighbours, sites, colour_count, links, key0, key1};
    const Tables tables{pairs, singles, codes, gauge, weights, thresholds, cuts, surroundings};
    const u64 chain = blockIdx.x;
    Spin *ladder = ladders + chain * rungs * sites, *offer = offers + chain * sites;
    volatile Label* labels = all_labels + chain * sites;
    int* total = totals + chain;
    for (u64 record = 0; record < records; record++) {
        for (const u64 end = step + thin; step < end; step++) {
            for (u32 rung = 0; rung < rungs; rung++) {
                Spin* spins = ladder + (u64)rung * sites;
                for (u32 sweep = 0; sweep < sweeps; sweep++)
                    heat_bath(graph, tables, spins, rung, step * sweeps + sweep);
                if (clusters) flip_signs(graph, tables, spins, rung, step, labels);
                if (jumps) jump(graph, tables, spins, rung, step, labels, offer, total);
            }
            for (u32 rung = step % 2; rung + 1 < rungs; rung += 2)
                swap_rungs(graph, tables, ladder, rung, step, total);
        }
        const u64 row = chain * records + record;
        for (u32 i = threadIdx.x; i < sites; i += blockDim.x) out[row * sites + i] = ladder[i];
        for (u32 k = 0; k <= links; k++) {
            const int sum = block_total(part_of_sum(graph, tables, ladder, k), total);
            if (threadIdx.x == 0) out_sums[row * (links + 1) + k] = sum;
        }
    }
}
