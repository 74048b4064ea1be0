// The random stream, Philox4x32, as docs/stream.md defines it.

struct Plan;

// The part of an address that one move of one group shares.
struct Move {
    u32 key0, key1, group;
    u64 number;
    const Plan* plan;  // Only the Ising kernel has one.
};

// The four random words at one address.
struct Block {
    u32 words[4];
};

INLINE Block random_words(const Move& move, u32 purpose, u32 index, u32 block) {
    u32 c0 = (u32)move.number, c1 = index, c2 = move.group;
    u32 c3 = (u32)(move.number >> 32) << 8 | purpose << 3 | block;
#pragma unroll
    for (u32 round = 0; round < ROUNDS; round++) {
        const u64 p0 = (u64)c0 * MULTIPLIER0, p1 = (u64)c2 * MULTIPLIER1;
        c0 = (u32)(p1 >> 32) ^ c1 ^ (move.key0 + round * KEY_INCREMENT0);
        c2 = (u32)(p0 >> 32) ^ c3 ^ (move.key1 + round * KEY_INCREMENT1);
        c1 = (u32)p1;
        c3 = (u32)p0;
    }
    return {{c0, c1, c2, c3}};
}

// A number strictly between 0 and 1.
INLINE float uniform(u32 word) { return ((word >> UNIFORM_SHIFT) + 0.5f) / (1u << (32 - UNIFORM_SHIFT)); }
