// The Ising sampler's kernels. Both shapes of work run the same stages, and differ in what separates one
// from the next.

INLINE Move numbered(const Plan* plan, const Group& group, u64 number) {
    return {plan->key0, plan->key1, group.number, number, plan};
}

// Many small lattices: a block keeps one group for a whole call, with barriers between the stages.
KERNEL run_groups(const Job job, u32* spins, const Plan* __restrict__ plans, const Phase* __restrict__ phases,
                  Label* labels, u64* unlike, u64* up, u8* packed) {
    const Group group = own_group(job, spins);
    const Plan* plan = plans + group.point;
    Move move = numbered(plan, group, plan->move);
    for (u64 record = 0; record < job.records; record++) {
        for (u64 step = 0; step < plan->thin; step++) {
            for (u32 sweep = 0; sweep < plan->sweeps; sweep++, move.number++) {
                for (u32 phase = 0; phase < job.phases; phase++) {
                    update_phase(job, group, move, phases[phase]);
                    __syncthreads();
                }
            }
            if (plan->cluster != NONE) {
                begin_clusters(job, group, move, labels);
                __syncthreads();
                join_clusters(job, group, move, labels);
                __syncthreads();
                seed_clusters(job, group, move, labels);
                __syncthreads();
                flip_clusters(job, group, move, labels);
                __syncthreads();
                move.number++;
            }
        }
        count(job, group, {unlike, up, packed}, record);
        export_spins(job, group, {unlike, up, packed}, record);
        __syncthreads();
    }
}

// Few large lattices: many blocks share a group, and each stage is a launch. Points whose step has no
// such move, or that take fewer steps, sit it out.
INLINE u64 step_start(const Plan* plan, u64 record, u64 step) {
    return plan->move + (record * plan->thin + step) * (plan->sweeps + (plan->cluster != NONE));
}

KERNEL sweep_phase(const Job job, u32* spins, const Plan* __restrict__ plans, const Phase* __restrict__ phases,
                   u64 record, u64 step, u32 sweep, u32 phase) {
    const Group group = own_group(job, spins);
    const Plan* plan = plans + group.point;
    if (step < plan->thin && sweep < plan->sweeps)
        update_phase(job, group, numbered(plan, group, step_start(plan, record, step) + sweep), phases[phase]);
}

KERNEL cluster_stage(const Job job, u32* spins, const Plan* __restrict__ plans, Label* labels, u64 record, u64 step,
                     u32 stage) {
    const Group group = own_group(job, spins);
    const Plan* plan = plans + group.point;
    if (step >= plan->thin || plan->cluster == NONE) return;
    const Move move = numbered(plan, group, step_start(plan, record, step) + plan->sweeps);
    if (stage == 0) begin_clusters(job, group, move, labels);
    if (stage == 1) join_clusters(job, group, move, labels);
    if (stage == 2) seed_clusters(job, group, move, labels);
    if (stage == 3) flip_clusters(job, group, move, labels);
}

KERNEL record_groups(const Job job, u32* spins, u64* unlike, u64* up, u8* packed, u64 record) {
    const Group group = own_group(job, spins);
    count(job, group, {unlike, up, packed}, record);
    export_spins(job, group, {unlike, up, packed}, record);
}
