// Products with a matrix of spins, kept as words[sample / 32][site] with 32 samples to a word.

// A thread gathers one byte of 32 samples, and writes the words of its eight sites.
KERNEL by_site(const u8* __restrict__ packed, u32* words, u64 samples, u64 sites) {
    const u64 bytes = (sites + 7) / 8, word = thread_number() / bytes, byte = thread_number() % bytes;
    if (32 * word >= samples) return;
    u32 eight[8] = {};
    for (u32 lane = 0; lane < 32 && 32 * word + lane < samples; lane++) {
        const u32 bits = packed[(32 * word + lane) * bytes + byte];
#pragma unroll
        for (int k = 0; k < 8; k++) eight[k] |= (bits >> (7 - k) & 1) << lane;
    }
#pragma unroll
    for (int k = 0; k < 8; k++)
        if (8 * byte + k < sites) words[word * sites + 8 * byte + k] = eight[k];
}

// A thread makes 4 x 4 entries, a quarter of the matrix apart, so that a warp's loads are contiguous.
KERNEL gram(const u32* __restrict__ words, int* out, u64 samples, u64 sites) {
    const u64 quarter = (sites + 3) / 4, a = thread_number() / quarter, b = thread_number() % quarter;
    if (a >= quarter) return;
    u32 differences[4][4] = {};
    for (const u32* row = words; row < words + (samples + 31) / 32 * sites; row += sites) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
#pragma unroll
            for (int j = 0; j < 4; j++)
                differences[i][j] +=
                    __popc(row[min(a + i * quarter, sites - 1)] ^ row[min(b + j * quarter, sites - 1)]);
        }
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int j = 0; j < 4; j++)
            if (a + i * quarter < sites && b + j * quarter < sites)
                out[(a + i * quarter) * sites + b + j * quarter] = (int)((u32)samples - 2 * differences[i][j]);
    }
}

// A value times one spin of the matrix.
INLINE double times_spin(double value, const u32* __restrict__ words, u64 sites, u64 sample, u64 site) {
    return words[sample / 32 * sites + site] >> sample % 32 & 1 ? value : -value;
}

// Both products are sums in `pieces` pieces, which the host adds. That fills the device when there are
// few sums, and keeps the order of additions fixed.
KERNEL project(const u32* __restrict__ words, const double* __restrict__ vector, double* out, u64 samples, u64 sites,
               u64 pieces) {
    const u64 piece = thread_number() / samples, sample = thread_number() % samples;
    if (piece >= pieces) return;
    double sum = 0;
    for (u64 site = sites * piece / pieces; site < sites * (piece + 1) / pieces; site++)
        sum += times_spin(vector[site], words, sites, sample, site);
    out[thread_number()] = sum;
}

KERNEL combine(const u32* __restrict__ words, const double* __restrict__ weights, double* out, u64 samples, u64 sites,
               u64 pieces) {
    const u64 piece = thread_number() / sites, site = thread_number() % sites;
    if (piece >= pieces) return;
    double sum = 0;
    for (u64 sample = samples * piece / pieces; sample < samples * (piece + 1) / pieces; sample++)
        sum += times_spin(weights[sample], words, sites, sample, site);
    out[thread_number()] = sum;
}
