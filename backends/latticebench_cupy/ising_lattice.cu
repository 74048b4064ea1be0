// One group of packed Ising chains in device memory, and the neighbours of its words.

// The dtype JOB of source.py: a Layout, the size of the records, and how the work is divided.
struct Job {
    u64 records, bytes;
    u32 rows, columns, height, width, tall_strips, tall_lanes, groups, chains, uneven, phases;
    u32 blocks;  // Blocks that share a group.
    u32 march;   // Rows that a thread goes down in a Metropolis phase.
};

// One bit of each threshold: see latticebench.ising.plans.planes.
struct alignas(16) Plane {
    u32 none, first, second, cut;
};

// The dtype PLAN of latticebench.ising.plans.
struct Plan {
    u64 move, thin;
    u32 key0, key1, antiparallel, sweeps, cluster, seeds;
    Plane planes[32];
};

struct Phase {
    u32 top, bottom, left, right, colour;
};

// A thread's group, and its share of any loop over that group: first, first + stride, ...
// A group has at most 2^31 words. Every index beyond one group, or of a site, has 64 bits.
struct Group {
    u32 point, number, slots, first, stride;
    u32* spins;
};

INLINE Group own_group(const Job& job, u32* spins) {
    const u32 flat = blockIdx.x / job.blocks, number = flat % job.groups;
    return {flat / job.groups,
            number,
            min(job.width, job.chains - number * job.width),
            blockIdx.x % job.blocks * blockDim.x + threadIdx.x,
            job.blocks * blockDim.x,
            spins + (u64)flat * job.height * job.columns};
}

INLINE u32 select(u32 mask, u32 chosen, u32 other) { return (mask & chosen) | (~mask & other); }

INLINE u32 rotate_right(u32 word, u32 places) { return __funnelshift_r(word, word, places); }

INLINE u32 used_lanes(const Job& job, u32 row) { return row == job.height - 1 ? job.tall_lanes : ~0u; }

// The first row of the lattice in a strip.
INLINE u32 strip_top(const Job& job, u32 strip) {
    return strip * (job.height - 1) + min(strip, job.tall_strips);
}

// The row of words that holds row y of the lattice, and the first lane of its strip.
INLINE void locate(const Job& job, u32 y, u32& row, u32& lane) {
    const bool tall = y < job.tall_strips * job.height;
    const u32 strip = tall ? y / job.height : (y - job.tall_strips) / (job.height - 1);
    row = y - strip_top(job, strip);
    lane = strip * job.width;
}

INLINE u32 left_of(const Job& job, u32 column, u32 index) {
    return column ? index - 1 : index + job.columns - 1;
}

INLINE u32 right_of(const Job& job, u32 column, u32 index) {
    return column + 1 < job.columns ? index + 1 : index - column;
}

// Above a strip lies the last row of the one before.
INLINE u32 above(const Job& job, const u32* words, u32 row, u32 index) {
    if (row > 0) return words[index - job.columns];
    const u32 last = index + (job.height - 1) * job.columns;
    const u32 ends = job.uneven ? select(job.tall_lanes, words[last], words[last - job.columns]) : words[last];
    return rotate_right(ends, 32 - job.width);
}

INLINE u32 below(const Job& job, const u32* words, u32 row, u32 index) {
    if (row < job.height - 1 - job.uneven) return words[index + job.columns];
    const u32 next_strip = rotate_right(words[index - row * job.columns], job.width);
    return row == job.height - 1 ? next_strip : select(job.tall_lanes, words[index + job.columns], next_strip);
}
