// The phi^4 sampler. A block keeps one chain for a whole call, with barriers between the colours.

// A row of Plan.constants in latticebench.phi4.contract.
struct Site {
    float a, b, r, step, centre;
};

INLINE float uniform(u32 word) { return ((word >> UNIFORM_SHIFT) + 0.5f) / (1u << (32 - UNIFORM_SHIFT)); }

INLINE float offer(float old, float proposed, float field, const Site& site, u32 word) {
    const float change = (proposed - old) * ((proposed + old) * (site.a + site.b * (proposed * proposed + old * old)) - field);
    return uniform(word) < expf(-change) ? proposed : old;
}

INLINE bool bonded(float strength, u32 word) { return uniform(word) > expf(-2 * strength); }

KERNEL run_fields(float* fields, const int* __restrict__ order, const int* __restrict__ colours,
                  const int* __restrict__ neighbours, const float* __restrict__ weights,
                  const Site* __restrict__ constants, Label* all_labels, float* out, u64 number, u64 thin, u64 records,
                  u32 sites, u32 colour_count, u32 degree, u32 key0, u32 key1, u32 sweeps, u32 clusters, u32 linear) {
    const u32 chain = blockIdx.x;
    float* phi = fields + (u64)chain * sites;
    volatile Label* labels = all_labels + (u64)chain * (sites + 1);  // Node 0 is the ghost, and site i node i + 1.
    const auto draw = [&](u32 purpose, u32 site, u32 block) {
        return random_words({key0, key1, site, number, nullptr}, purpose, chain, block);
    };
    for (u64 record = 0; record < records; record++) {
        for (u64 step = 0; step < thin; step++) {
            for (u32 sweep = 0; sweep < sweeps; sweep++, number++) {
                for (u32 colour = 0; colour < colour_count; colour++) {
                    for (u32 at = colours[colour] + threadIdx.x; at < (u32)colours[colour + 1]; at += blockDim.x) {
                        const u32 i = order[at];
                        const Site site = constants[i];
                        const Block random = draw(FIELD_SWEEP, i, 0);
                        float field = -site.r, value = phi[i];
                        for (u32 k = i * degree; k < (i + 1) * degree; k++) field += weights[k] * phi[neighbours[k]];
                        value = offer(value, value + site.step * (2 * uniform(random.words[0]) - 1), field, site, random.words[1]);
                        phi[i] = offer(value, 2 * site.centre * field - value, field, site, random.words[2]);
                    }
                    __syncthreads();
                }
            }
            for (u32 cluster = 0; cluster < clusters; cluster++, number++) {
                for (u32 node = threadIdx.x; node <= sites; node += blockDim.x)
                    labels[node] = node && draw(FIELD_BOND, node - 1, 0).words[0] & 1 ? FLIP : node;
                __syncthreads();
                for (u32 i = threadIdx.x; i < sites; i += blockDim.x) {
                    const Block random = draw(FIELD_BOND, i, 0);
#pragma unroll
                    for (u32 k = 0; k < 4; k++) {
                        if (2 * k >= degree) break;
                        const u32 other = neighbours[i * degree + k];
                        if (bonded(weights[i * degree + k] * phi[i] * phi[other], random.words[k])) join(labels, i + 1, other + 1);
                    }
                    if (linear && bonded(-constants[i].r * phi[i], draw(FIELD_BOND, i, 1).words[0])) join(labels, i + 1, 0);
                }
                __syncthreads();
                for (u32 i = threadIdx.x; i < sites; i += blockDim.x) {
                    Label label;
                    find(labels, i + 1, label);
                    if (label == FLIP) phi[i] = -phi[i];
                }
                __syncthreads();
            }
        }
        for (u32 i = threadIdx.x; i < sites; i += blockDim.x) out[(chain * records + record) * sites + i] = phi[i];
        __syncthreads();
    }
}
