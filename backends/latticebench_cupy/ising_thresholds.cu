// Comparing a word's 32 uniforms with their thresholds, from as few random bits as will do.
//
// The highest bit in which a uniform and its threshold differ decides. Twelve bits settle all the
// lanes of a whole warp four times in five; the other twenty are drawn only while a lane is tied.

// One bit of the threshold of each lane, by whether it has at least one or two unsatisfied bonds.
struct FlipThreshold {
    u32 some, several;
    INLINE u32 bit(const Plane plane) const {
        return plane.none ^ (some & plane.first) ^ (several & plane.second);
    }
};

struct CutThreshold {
    INLINE u32 bit(const Plane plane) const { return plane.cut; }
};

// Takes four more bits into a comparison that runs from the lowest bit to the highest.
template <class Threshold>
INLINE void compare(const Block random, const Plane* planes, Threshold threshold, u32& less, u32& equal) {
#pragma unroll
    for (int k = 3; k >= 0; k--) {
        const u32 bit = threshold.bit(planes[k]), word = random.words[k];
        less = (bit & ~word) | (less & ~(bit ^ word));
        equal &= ~(bit ^ word);
    }
}

// Those of `lanes` whose uniform is under its threshold. `highest` is the plan's first twelve planes,
// which a caller may keep in registers.
template <class Threshold>
INLINE u32 under_threshold(const Move& move, u32 purpose, u32 index, u32 lanes, Threshold threshold,
                           const Plane* highest) {
    u32 under = 0, tied = lanes;
#pragma unroll
    for (int block = 2; block >= 0; block--)
        compare(random_words(move, purpose, index, block), highest + 4 * block, threshold, under, tied);
#pragma unroll 1
    for (u32 block = 3; tied && block < 8; block++) {
        u32 less = 0, equal = tied;
        compare(random_words(move, purpose, index, block), move.plan->planes + 4 * block, threshold, less, equal);
        under |= tied & less;
        tied = equal;
    }
    return under & lanes;
}
