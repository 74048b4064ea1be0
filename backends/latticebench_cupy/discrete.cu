// The discrete spin models. A block keeps one chain, with all its rungs, for a whole call.

typedef signed char Spin;

// The lattice and the key, as both this kernel and the XY one see them.
struct Graph {
    const int *order, *colours, *neighbours;
    u32 sites, colour_count, links, key0, key1;

    INLINE u32 neighbour(u32 site, u32 link) const { return neighbours[site * 2 * links + link]; }

    INLINE Block draw(u32 purpose, u64 number, u32 group, u32 rung = 0) const {
        return random_words({key0, key1, group, number, nullptr}, purpose, blockIdx.x + (rung << RUNG_SHIFT), 0);
    }
};

// Calls update(site, its words) for every site, colour by colour. `Share` sites share one group's words.
template <u32 Share, class Update>
INLINE void for_each_colour(const Graph& graph, u64 move, u32 rung, Update update) {
    for (u32 colour = 0; colour < graph.colour_count; colour++) {
        const u32 first = graph.colours[colour], last = graph.colours[colour + 1];
        for (u32 group = first / Share + threadIdx.x; group * Share < last; group += blockDim.x) {
            const Block random = graph.draw(SPIN_SWEEP, move, group, rung);
#pragma unroll
            for (u32 k = 0; k < Share; k++) {
                const u32 at = group * Share + k, word = k * 4 / Share;
                if (first <= at && at < last) update(graph.order[at], random.words[word], random.words[word + 4 / Share - 1]);
            }
        }
        __syncthreads();
    }
}

// Joins the links for which bonded(site, other, link, word) holds, and then calls
// visit(site, its cluster's coin, whether it is the cluster's first site).
template <class Bonded, class Visit>
INLINE void for_each_cluster(const Graph& graph, volatile Label* labels, u32 purpose, u64 step, u32 rung, Bonded bonded, Visit visit) {
    for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x)
        labels[i] = graph.draw(purpose, step, i, rung).words[0] & 1 ? FLIP : i;
    __syncthreads();
    for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x) {
        const Block random = graph.draw(purpose, step, i, rung);
#pragma unroll
        for (u32 link = 0; link < 4; link++) {
            if (link >= graph.links) break;
            const u32 other = graph.neighbour(i, link);
            if (bonded(i, other, link, random.words[link])) join(labels, i, other);
        }
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x) {
        Label label;
        const Label first = find(labels, i, label);
        visit(i, label == FLIP, first == i);
    }
    __syncthreads();
}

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

// This thread's part of sum k: over a kind of link or, after the last of those, over the sites.
INLINE int part_of_sum(const Graph& graph, const int* pairs, const int* singles, const Spin* spins, u32 k) {
    int part = 0;
    for (u32 i = threadIdx.x; i < graph.sites; i += blockDim.x)
        part += k < graph.links ? pairs[9 * k + 3 * spins[i] + spins[graph.neighbour(i, k)] + 4] : singles[spins[i] + 1];
    return part;
}

INLINE bool accepted(double rise, u32 word, double share) {
    const double bounded = rise < 0 ? 0 : rise > 64 ? 64 : rise, scale = 2u << SQUARINGS;
    double chance = (scale - bounded) / (scale + bounded);
    for (u32 n = 0; n < SQUARINGS; n++) chance *= chance;
    return word + 0.5 < chance * (share * 4294967296.0);
}

KERNEL run_discrete(Spin* ladders, const int* __restrict__ order, const int* __restrict__ colours,
                    const int* __restrict__ neighbours, const int* __restrict__ pairs, const int* __restrict__ singles,
                    const double* __restrict__ weights, const int* __restrict__ codes, const u32* __restrict__ thresholds,
                    const u32* __restrict__ cuts, const int* __restrict__ gauge, Label* all_labels, Spin* offers, int* totals,
                    Spin* out, long long* out_sums, u64 step, u64 thin, u64 records, u32 sites, u32 colour_count, u32 links,
                    u32 key0, u32 key1, u32 sweeps, u32 clusters, u32 jumps, u32 rungs, u32 surroundings) {
    const Graph graph{order, colours, neighbours, sites, colour_count, links, key0, key1};
    const u64 chain = blockIdx.x;
    Spin *ladder = ladders + chain * rungs * sites, *offer = offers + chain * sites;
    volatile Label* labels = all_labels + chain * sites;
    const auto change = [&](const Spin* from, const Spin* to, u32 k) {
        return block_total(part_of_sum(graph, pairs, singles, to, k) - part_of_sum(graph, pairs, singles, from, k), totals + chain);
    };
    for (u64 record = 0; record < records; record++) {
        for (const u64 end = step + thin; step < end; step++) {
            for (u32 rung = 0; rung < rungs; rung++) {
                Spin* spins = ladder + (u64)rung * sites;
                for (u32 sweep = 0; sweep < sweeps; sweep++) {
                    for_each_colour<4>(graph, step * sweeps + sweep, rung, [&](u32 i, u32 word, u32) {
                        u32 number = 2 * rung * surroundings;
                        for (u32 k = 0; k < 2 * links; k++) number += codes[3 * k + spins[graph.neighbour(i, k)] + 1];
                        spins[i] = (max(word, 1u) > thresholds[number]) + (max(word, 1u) > thresholds[number + surroundings]) - 1;
                    });
                }
                if (clusters) {
                    for_each_cluster(graph, labels, SPIN_BOND, step, rung,
                        [&](u32 i, u32 other, u32 link, u32 word) {
                            return max(word, 1u) > cuts[9 * (rung * links + link) + 3 * spins[i] + spins[other] + 4];
                        },
                        [&](u32 i, bool coin, bool) { if (coin) spins[i] = -spins[i]; });
                }
                if (jumps) {
                    int mixed = 0, surplus = 0;
                    for_each_cluster(graph, labels, SPIN_JUMP, step, rung,
                        [&](u32 i, u32 other, u32, u32) {
                            mixed |= spins[i] * gauge[i] * spins[other] * gauge[other] < 0;
                            return !spins[i] == !spins[other];
                        },
                        [&](u32 i, bool coin, bool first) {
                            offer[i] = spins[i] ? 0 : coin ? -gauge[i] : gauge[i];
                            surplus += first ? spins[i] ? 1 : -1 : 0;
                        });
                    double rise = 0;
                    for (u32 k = 0; k <= links; k++) rise += __dmul_rn(weights[rung * (links + 1) + k], change(spins, offer, k));
                    rise += __dmul_rn(LN_2, block_total(surplus, totals + chain));
                    if (!block_total(mixed, totals + chain) && accepted(rise, graph.draw(SPIN_JUMP, step, sites, rung).words[0], JUMP_SHARE))
                        for (u32 i = threadIdx.x; i < sites; i += blockDim.x) spins[i] = offer[i];
                    __syncthreads();
                }
            }
            for (u32 rung = step % 2; rung + 1 < rungs; rung += 2) {
                Spin *cold = ladder + (u64)rung * sites, *warm = cold + sites;
                const double* weight = weights + rung * (links + 1);
                double rise = 0;
                for (u32 k = 0; k <= links; k++) rise += __dmul_rn(weight[k] - weight[k + links + 1], change(cold, warm, k));
                if (accepted(rise, graph.draw(SPIN_SWAP, step, 0, rung).words[0], 1)) {
                    for (u32 i = threadIdx.x; i < sites; i += blockDim.x) {
                        const Spin below = cold[i];
                        cold[i] = warm[i];
                        warm[i] = below;
                    }
                }
                __syncthreads();
            }
        }
        const u64 row = chain * records + record;
        for (u32 i = threadIdx.x; i < sites; i += blockDim.x) out[row * sites + i] = ladder[i];
        for (u32 k = 0; k <= links; k++) {
            const int sum = block_total(part_of_sum(graph, pairs, singles, ladder, k), totals + chain);
            if (threadIdx.x == 0) out_sums[row * (links + 1) + k] = sum;
        }
    }
}
