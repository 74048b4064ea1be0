// The XY model. A block keeps one chain for a whole call: all its cosines, and then all its sines.

struct Arrow {
    float x, y;

    INLINE float dot(Arrow other) const { return x * other.x + y * other.y; }
};

// A rotation that is as likely as its inverse: the tangent of half its angle is uniform.
INLINE Arrow turn(u32 word, float reach) {
    const float tangent = reach * (2 * uniform(word) - 1), factor = 2 / (1 + tangent * tangent);
    return {factor - 1, factor * tangent};
}

INLINE Arrow spin_at(const Graph& graph, const float* spins, u32 i) { return {spins[i], spins[graph.sites + i]}; }

// Gives each site a Metropolis turn, and then a free reflection about its local field.
INLINE void turn_spins(const Graph& graph, float* spins, u64 move, float strength, float reach) {
    for_each_colour<2>(graph, move, 0, [&](u32 i, u32 proposal, u32 chance) {
        Arrow field{0, 0}, own = spin_at(graph, spins, i);
        for (u32 k = 0; k < 4; k++) {
            const Arrow other = spin_at(graph, spins, graph.neighbour(i, k));
            field = {field.x + other.x, field.y + other.y};
        }
        const Arrow by = turn(proposal, reach);
        const Arrow turned{own.x * by.x - own.y * by.y, own.x * by.y + own.y * by.x};
        if (uniform(chance) < expf(strength * field.dot({turned.x - own.x, turned.y - own.y}))) own = turned;
        if (const float square = field.dot(field); square > (float)WEAKEST_FIELD) {
            const float factor = 2 * own.dot(field) / square;
            own = {factor * field.x - own.x, factor * field.y - own.y};
        }
        const float restoring = 1.5f - 0.5f * own.dot(own);  // Newton's step towards a length of 1.
        spins[i] = own.x * restoring;
        spins[graph.sites + i] = own.y * restoring;
    });
}

// A Swendsen-Wang move on the signs of the spins' components along one random axis.
INLINE void mirror_clusters(const Graph& graph, float* spins, u64 step, float strength, Label* labels) {
    const Arrow axis = turn(graph.draw(SPIN_MIRROR, step, 0).words[0], 1);
    const auto along = [&](u32 i) { return spin_at(graph, spins, i).dot(axis); };
    const auto kept = [&](u32 i, u32 other, u32, u32 word) {
        return bonded(strength * along(i) * along(other), word);
    };
    for_each_cluster(graph, labels, SPIN_BOND, step, 0, kept, [&](u32 i, bool coin, bool) {
        const float shift = coin ? 2 * along(i) : 0;
        spins[i] -= shift * axis.x;
        spins[graph.sites + i] -= shift * axis.y;
    });
}

KERNEL run_xy(float* chains, const int* __restrict__ order, const int* __restrict__ colours,
              const int* __restrict__ neighbours, Label* all_labels, float* out, u64 step, u64 thin, u64 records,
              u32 sites, u32 colour_count, u32 key0, u32 key1, u32 sweeps, u32 clusters, float strength,
              float reach) {
    const Graph graph{order, colours, neighbours, sites, colour_count, 2, key0, key1};
    const u64 chain = blockIdx.x;
    float* spins = chains + chain * 2 * sites;
    for (u64 record = 0; record < records; record++) {
        for (const u64 end = step + thin; step < end; step++) {
            for (u32 sweep = 0; sweep < sweeps; sweep++)
                turn_spins(graph, spins, step * sweeps + sweep, strength, reach);
            if (clusters) mirror_clusters(graph, spins, step, strength, all_labels + chain * sites);
        }
        float* row = out + (chain * records + record) * 2 * sites;
        for (u32 i = threadIdx.x; i < 2 * sites; i += blockDim.x) row[i] = spins[i];
        __syncthreads();
    }
}
