// Finding clusters, by a union-find that many threads work on at once with no lock.
//
// A site's label is an earlier site of its cluster. The first site is the root: its label is its own
// number if the cluster stays, and FLIP if it flips.

constexpr Label FLIP = ~(Label)0;

// The root of a site's cluster, and the label found there. Shortens the path on the way. Threads may
// do so at once, since whichever label prevails is an earlier site of the same cluster.
INLINE Label find(volatile Label* labels, Label site, Label& label) {
    label = labels[site];
    while (label < site) {
        const Label parent = label;
        label = labels[parent];
        if (label < parent) labels[site] = label;
        site = parent;
    }
    return site;
}

// Hangs the later of two roots on the earlier, and tries again if another thread got there first.
INLINE void join(volatile Label* labels, Label site, Label other) {
    while (true) {
        Label label, other_label;
        site = find(labels, site, label);
        other = find(labels, other, other_label);
        if (site == other) return;
        const Label expected = site > other ? label : other_label;
        Label* later = const_cast<Label*>(labels) + max(site, other);
        if (atomicCAS(later, expected, min(site, other)) == expected) return;
    }
}

// Keeps a satisfied link between two real values with the probability 1 - exp(-2 strength).
INLINE bool bonded(float strength, u32 word) { return uniform(word) > expf(-2 * strength); }
