// Both cluster moves of the Ising model, by the union-find of flood.cu over every site of every chain.
//
// Each stage ends before the next begins. A thread takes a word and goes through its lanes, so that
// neighbouring threads touch neighbouring labels.

INLINE volatile Label* chain_labels(const Job& job, const Group& group, Label* labels, u32 slot) {
    const u64 chain = (u64)group.point * job.chains + group.number * job.width + slot;
    return labels + chain * job.rows * job.columns;
}

// Calls visit(labels of the chain, first site of the lattice row, lane) for each spin of a row's word.
template <class Visit>
INLINE void for_each_spin(const Job& job, const Group& group, Label* labels, u32 row, Visit visit) {
    for (u32 strip = 0, lane = 0; lane < 32 && used_lanes(job, row) >> lane & 1; strip++, lane += job.width) {
        const Label row_start = (Label)(strip_top(job, strip) + row) * job.columns;
        for (u32 slot = 0; slot < group.slots; slot++)
            visit(chain_labels(job, group, labels, slot), row_start, lane + slot);
    }
}

// The satisfied bonds between two words that are kept. `index` is that of the left or upper word.
INLINE u32 bonds(const Move& move, u32 purpose, u32 index, u32 word, u32 other) {
    const u32 satisfied = ~(word ^ other ^ move.plan->antiparallel);
    return satisfied ^ under_threshold(move, purpose, index, satisfied, CutThreshold(), move.plan->planes);
}

// Links each site to its left neighbour, or makes it a root. Swendsen-Wang's roots toss their coins now.
INLINE void begin_clusters(const Job& job, const Group& group, const Move& move, Label* labels) {
    for (u32 index = group.first; index < job.height * job.columns; index += group.stride) {
        const u32 row = index / job.columns, column = index % job.columns;
        const u32 linked =
            column ? bonds(move, RIGHT_BOND, index - 1, group.spins[index - 1], group.spins[index]) : 0;
        const u32 heads = move.plan->cluster == WOLFF ? 0 : random_words(move, CLUSTER_COIN, index, 0).words[0];
        for_each_spin(job, group, labels, row, [&](volatile Label* chain, Label row_start, u32 lane) {
            const Label site = row_start + column;
            chain[site] = linked >> lane & 1 ? site - 1 : heads >> lane & 1 ? FLIP : site;
        });
    }
}

// Joins clusters along the vertical bonds, and the horizontal ones that wrap round.
INLINE void join_clusters(const Job& job, const Group& group, const Move& move, Label* labels) {
    const Label last_row_start = (Label)(job.rows - 1) * job.columns;
    for (u32 index = group.first; index < job.height * job.columns; index += group.stride) {
        const u32 row = index / job.columns, column = index % job.columns, word = group.spins[index];
        const u32 down = bonds(move, DOWN_BOND, index, word, below(job, group.spins, row, index));
        const u32 wrapped =
            column + 1 < job.columns ? 0 : bonds(move, RIGHT_BOND, index, word, group.spins[index - column]);
        for_each_spin(job, group, labels, row, [&](volatile Label* chain, Label row_start, u32 lane) {
            const Label next_row_start = row_start == last_row_start ? 0 : row_start + job.columns;
            if (down >> lane & 1) join(chain, row_start + column, next_row_start + column);
            if (wrapped >> lane & 1) join(chain, row_start + column, row_start);
        });
    }
}

// Marks the clusters that hold Wolff's seeds.
INLINE void seed_clusters(const Job& job, const Group& group, const Move& move, Label* labels) {
    for (u64 index = group.first; index < (u64)move.plan->seeds * job.width; index += group.stride) {
        const u32 slot = (u32)index & (job.width - 1);
        if (slot >= group.slots) continue;
        const Block random = random_words(move, CLUSTER_SEED, (u32)index, 0);
        const Label y = __umulhi(random.words[0], job.rows), x = __umulhi(random.words[1], job.columns);
        volatile Label* chain = chain_labels(job, group, labels, slot);
        Label label;
        chain[find(chain, y * job.columns + x, label)] = FLIP;
    }
}

// Flips every spin whose cluster is marked.
INLINE void flip_clusters(const Job& job, const Group& group, const Move&, Label* labels) {
    for (u32 index = group.first; index < job.height * job.columns; index += group.stride) {
        const u32 row = index / job.columns, column = index % job.columns;
        u32 flips = 0;
        for_each_spin(job, group, labels, row, [&](volatile Label* chain, Label row_start, u32 lane) {
            Label label;
            find(chain, row_start + column, label);
            flips |= (u32)(label == FLIP) << lane;
        });
        group.spins[index] ^= flips;
    }
}
