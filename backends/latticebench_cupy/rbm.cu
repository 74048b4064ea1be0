// Training an RBM. Spins are kept as [quad][unit], with four rows in the low bits of each byte.
//
// A machine is one matrix, with each layer's biases as the weights to a last unit of the other layer
// that is always +1. It is kept both ways round, so that loads are contiguous going up and going down.

// Row n of the batch is row order[first + n] of the data.
KERNEL gather_rows(const u8* __restrict__ data, const long long* __restrict__ order, u8* spins, u64 first, u32 count,
                   u32 units) {
    const u64 quad = thread_number() / units, unit = thread_number() % units;
    if (4 * quad >= count) return;
    u32 four = 0;
    for (u32 k = 0; k < 4 && 4 * quad + k < count; k++)
        four |= (data[order[first + 4 * quad + k] * ((units + 7) / 8) + unit / 8] >> (7 - unit % 8) & 1) << k;
    spins[thread_number()] = four;
}

// Sets `sums` to the fields on one unit, in the four rows of a quad.
INLINE void add_fields(float (&sums)[4], const float* __restrict__ machine, const u8* __restrict__ below, u64 unit,
                       u32 inputs, u32 units) {
#pragma unroll
    for (u32 k = 0; k < 4; k++) sums[k] = machine[(u64)inputs * (units + 1) + unit];
#pragma unroll 8
    for (u32 input = 0; input < inputs; input++) {
        const float weight = machine[(u64)input * (units + 1) + unit];
        const u32 four = below[input];
#pragma unroll
        for (u32 k = 0; k < 4; k++) sums[k] += four >> k & 1 ? weight : -weight;
    }
}

// A thread works out one unit of four rows. out is [row][unit]: the fields, or with `means` their tanh.
KERNEL layer_fields(const float* __restrict__ machine, const u8* __restrict__ below, float* out, u32 count, u32 inputs,
                    u32 units, u32 means) {
    const u64 quad = thread_number() / units, unit = thread_number() % units;
    if (4 * quad >= count) return;
    float sums[4];
    add_fields(sums, machine, below + quad * inputs, unit, inputs, units);
#pragma unroll
    for (u32 k = 0; k < 4; k++)
        if (4 * quad + k < count) out[(4 * quad + k) * units + unit] = means ? tanhf(sums[k]) : sums[k];
}

// Draws spins with these means. Rows from `count` on keep their spins.
KERNEL draw_layer(const float* __restrict__ means, u8* spins, u64 number, u32 count, u32 units, u32 key0, u32 key1,
                  u32 purpose) {
    const u64 quad = thread_number() / units, unit = thread_number() % units;
    if (4 * quad >= count) return;
    const Block random = random_words({key0, key1, (u32)quad, number, nullptr}, purpose, unit, 0);
    u32 four = spins[thread_number()];
#pragma unroll
    for (u32 k = 0; k < 4; k++)
        if (4 * quad + k < count) {
            const u32 up = 2 * uniform(random.words[k]) - 1 < means[(4 * quad + k) * units + unit];
            four = (four & ~(1u << k)) | up << k;
        }
    spins[thread_number()] = four;
}

// A thread updates one weight or bias.
KERNEL update_machine(float* machine, float* transposed, float* velocity, const u8* __restrict__ batch,
                      const float* __restrict__ positive, const u8* __restrict__ ends,
                      const float* __restrict__ negative, u32 count, u32 visible, u32 hidden, float rate,
                      float momentum, float l1) {
    const u64 at = thread_number(), i = at / (hidden + 1), j = at % (hidden + 1);
    if (i > visible) return;
    const auto term = [&](const u8* spins, const float* means, u64 row) {
        const float mean = j < hidden ? means[row * hidden + j] : 1;
        return i == visible || spins[row / 4 * visible + i] >> row % 4 & 1 ? mean : -mean;
    };
    float sum = 0;
    for (u64 row = 0; row < count; row++) sum += term(batch, positive, row) - term(ends, negative, row);
    const float weight = machine[at], penalty = i < visible && j < hidden ? l1 * ((weight > 0) - (weight < 0)) : 0;
    velocity[at] = momentum * velocity[at] + rate * (sum / count - penalty);
    machine[at] = transposed[j * (visible + 1) + i] = weight + velocity[at];
}
