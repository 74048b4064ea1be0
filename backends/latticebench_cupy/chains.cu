// Loops over the lattice of a chain that one block keeps for a whole call.

// The lattice and the key, as the discrete and XY kernels see them.
struct Graph {
    const int *order, *colours, *neighbours;
    u32 sites, colour_count, links, key0, key1;

    INLINE u32 neighbour(u32 site, u32 link) const { return neighbours[site * 2 * links + link]; }

    INLINE Block draw(u32 purpose, u64 number, u32 group, u32 rung = 0) const {
        const u32 index = blockIdx.x + (rung << RUNG_SHIFT);
        return random_words({key0, key1, group, number, nullptr}, purpose, index, 0);
    }
};

// Calls update(site, its first word, its last word) for every site, colour by colour. `Share` sites share
// the four words of a group.
template <u32 Share, class Update>
INLINE void for_each_colour(const Graph& graph, u64 move, u32 rung, Update update) {
    for (u32 colour = 0; colour < graph.colour_count; colour++) {
        const u32 first = graph.colours[colour], last = graph.colours[colour + 1];
        for (u32 group = first / Share + threadIdx.x; group * Share < last; group += blockDim.x) {
            const Block random = graph.draw(SPIN_SWEEP, move, group, rung);
#pragma unroll
            for (u32 k = 0; k < Share; k++) {
                const u32 at = group * Share + k, word = k * 4 / Share;
                if (first <= at && at < last)
                    update(graph.order[at], random.words[word], random.words[word + 4 / Share - 1]);
            }
        }
        __syncthreads();
    }
}

// Joins the links for which bonded(site, other, link, word) holds, and then calls
// visit(site, its cluster's coin, whether it is the cluster's first site).
template <class Bonded, class Visit>
INLINE void for_each_cluster(const Graph& graph, volatile Label* labels, u32 purpose, u64 step, u32 rung,
                             Bonded bonded, Visit visit) {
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
