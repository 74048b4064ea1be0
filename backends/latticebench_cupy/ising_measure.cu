// Counting and exporting Ising spins without unpacking them.

// Arrays indexed [point, chain, record]. The counts start at zero.
struct Records {
    u64 *unlike, *up;
    u8* packed;
};

INLINE u64 record_index(const Job& job, const Group& group, u32 slot, u64 record) {
    return ((u64)group.point * job.chains + group.number * job.width + slot) * job.records + record;
}

// Thread j of a warp gets how many of the warp's words have bit j set. Five exchanges transpose the
// 32 x 32 bits, by swapping ever smaller off-diagonal blocks.
INLINE u32 count_lanes(u32 word, u32 lane) {
#pragma unroll
    for (u32 distance = 16, low = 0x0000FFFF; distance; distance >>= 1, low ^= low << distance) {
        const u32 other = __shfl_xor_sync(~0u, word, distance);
        word = lane & distance ? select(low, other >> distance, word) : select(low, word, other << distance);
    }
    return __popc(word);
}

// Adds each chain's unlike bonds and up spins to the records.
INLINE void count(const Job& job, const Group& group, const Records& records, u64 record) {
    const u32 lane = threadIdx.x % 32, words = job.height * job.columns;
    u32 unlike = 0, up = 0;
    // The whole warp stays in the loop, since all of it takes part in each exchange.
    for (u32 index = group.first; index - lane < words; index += group.stride) {
        u32 centre = 0, right = 0, down = 0;
        if (index < words) {
            const u32 row = index / job.columns, used = used_lanes(job, row);
            centre = group.spins[index];
            right = used & (centre ^ group.spins[right_of(job, index % job.columns, index)]);
            down = used & (centre ^ below(job, group.spins, row, index));
            centre &= used;
        }
        unlike += count_lanes(right, lane) + count_lanes(down, lane);
        up += count_lanes(centre, lane);
    }
    for (u32 distance = job.width; distance < 32; distance *= 2) {  // Sums over the strips.
        unlike += __shfl_xor_sync(~0u, unlike, distance);
        up += __shfl_xor_sync(~0u, up, distance);
    }
    if (lane < group.slots) {
        atomicAdd(records.unlike + record_index(job, group, lane, record), (u64)unlike);
        atomicAdd(records.up + record_index(job, group, lane, record), (u64)up);
    }
}

// A thread gathers the words of eight sites, and writes their byte for each chain.
INLINE void export_spins(const Job& job, const Group& group, const Records& records, u64 record) {
    for (u64 byte = group.first; byte < job.bytes; byte += group.stride) {
        u32 y = (u32)(8 * byte / job.columns), x = (u32)(8 * byte % job.columns), row, lane, words[8];
        locate(job, y, row, lane);
#pragma unroll
        for (int k = 0; k < 8; k++) {
            words[k] = y < job.rows ? group.spins[row * job.columns + x] >> lane : 0;
            if (++x == job.columns) {
                x = 0;
                locate(job, ++y, row, lane);
            }
        }
        for (u32 slot = 0; slot < group.slots; slot++) {
            u32 bits = 0;
#pragma unroll
            for (int k = 0; k < 8; k++) bits = bits << 1 | (words[k] >> slot & 1);
            records.packed[record_index(job, group, slot, record) * job.bytes + byte] = (u8)bits;
        }
    }
}
