// The phi^4 sampler. A block keeps one chain for a whole call, with barriers between the colours.

// A row of Plan.constants in latticebench.phi4.contract.
struct Site {
    float a, b, r, step, centre;
};

// One chain, with its action and its key.
struct Field {
    float* phi;
    const int* neighbours;
    const float* weights;
    const Site* constants;
    u32 sites, degree, key0, key1;

    INLINE Block draw(u32 purpose, u64 move, u32 site, u32 block = 0) const {
        return random_words({key0, key1, site, move, nullptr}, purpose, blockIdx.x, block);
    }
};

// The proposed value if the Metropolis test accepts it, and otherwise the old one.
INLINE float offer(float old, float proposed, float local_field, const Site& site, u32 word) {
    const float potential_slope = (proposed + old) * (site.a + site.b * (proposed * proposed + old * old));
    const float change = (proposed - old) * (potential_slope - local_field);
    return uniform(word) < expf(-change) ? proposed : old;
}

// Gives a site a Metropolis step, and then a reflection that is accepted in the same way.
INLINE void update_site(const Field& field, u64 move, u32 i) {
    const Site site = field.constants[i];
    const Block random = field.draw(FIELD_SWEEP, move, i);
    float local_field = -site.r, value = field.phi[i];
    for (u32 k = i * field.degree; k < (i + 1) * field.degree; k++)
        local_field += field.weights[k] * field.phi[field.neighbours[k]];
    const float stepped = value + site.step * (2 * uniform(random.words[0]) - 1);
    value = offer(value, stepped, local_field, site, random.words[1]);
    field.phi[i] = offer(value, 2 * site.centre * local_field - value, local_field, site, random.words[2]);
}

// A Swendsen-Wang move on the signs. Site i is node i + 1. Node 0 is a ghost that never flips, and the
// linear term links every site to it.
INLINE void flip_signs(const Field& field, u64 move, bool linear, volatile Label* labels) {
    float* phi = field.phi;
    for (u32 node = threadIdx.x; node <= field.sites; node += blockDim.x)
        labels[node] = node && field.draw(FIELD_BOND, move, node - 1).words[0] & 1 ? FLIP : node;
    __syncthreads();
    for (u32 i = threadIdx.x; i < field.sites; i += blockDim.x) {
        const Block random = field.draw(FIELD_BOND, move, i);
#pragma unroll
        for (u32 k = 0; k < 4; k++) {
            if (2 * k >= field.degree) break;
            const u32 link = i * field.degree + k, other = field.neighbours[link];
            if (bonded(field.weights[link] * phi[i] * phi[other], random.words[k])) join(labels, i + 1, other + 1);
        }
        if (linear && bonded(-field.constants[i].r * phi[i], field.draw(FIELD_BOND, move, i, 1).words[0]))
            join(labels, i + 1, 0);
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < field.sites; i += blockDim.x) {
        Label label;
        find(labels, i + 1, label);
        if (label == FLIP) phi[i] = -phi[i];
    }
    __syncthreads();
}

KERNEL run_phi4(float* fields, const int* __restrict__ order, const int* __restrict__ colours,
                const int* __restrict__ neighbours, const float* __restrict__ weights,
                const Site* __restrict__ constants, Label* all_labels, float* out, u64 move, u64 thin,
                u64 records, u32 sites, u32 colour_count, u32 degree, u32 key0, u32 key1, u32 sweeps,
                u32 clusters, u32 linear) {
    const u64 chain = blockIdx.x;
    const Field field{fields + chain * sites, neighbours, weights, constants, sites, degree, key0, key1};
    volatile Label* labels = all_labels + chain * (sites + 1);
    for (u64 record = 0; record < records; record++) {
        for (u64 step = 0; step < thin; step++) {
            for (u32 sweep = 0; sweep < sweeps; sweep++, move++) {
                for (u32 colour = 0; colour < colour_count; colour++) {
                    for (u32 at = colours[colour] + threadIdx.x; at < (u32)colours[colour + 1]; at += blockDim.x)
                        update_site(field, move, order[at]);
                    __syncthreads();
                }
            }
            for (u32 cluster = 0; cluster < clusters; cluster++, move++) flip_signs(field, move, linear, labels);
        }
        float* row = out + (chain * records + record) * sites;
        for (u32 i = threadIdx.x; i < sites; i += blockDim.x) row[i] = field.phi[i];
        __syncthreads();
    }
}
