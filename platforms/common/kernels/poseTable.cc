// The input of the pose evaluator. Each driver writes poses with publishPose().

typedef struct {
    /** Each takes a body frame to the lab frame. */
    GLOBAL Affine* poses;
    /** Each body's position again, with the radius of its potentials in w. */
    GLOBAL real4* centers;
    GLOBAL mm_ulong* wrenches;
} PoseTable;

typedef struct {
    /** For each body: the radii of its sites and potentials, negative for none, and whether it is oversized.
     */
    GLOBAL const real4* radii;
    GLOBAL int* neighborCounts;
} SearchState;

/** Everything that publishPose() reads and writes. */
typedef struct {
    PoseTable table;
    BinTable bins;
    SearchState search;
} PoseOutput;

/** Clear the copy of the heads that the next evaluation will fill. Call it once per thread. */
DEVICE void clearInactiveHeads(BinTable bins, int firstHead) {
    for (int i = GLOBAL_ID; i < bins.headCount; i += GLOBAL_SIZE)
        bins.heads[bins.headCount - firstHead + i] = 0;
}

/** Store a body's pose, reset its sums, and insert it into the bins. */
DEVICE void publishPose(PoseOutput output, int firstHead, int index, Affine pose) {
    const real3 position = getTranslation(pose);
    const real4 radius = output.search.radii[index];
    output.table.poses[index] = pose;
    output.table.centers[index] = appendW(position, radius.y);
    output.search.neighborCounts[index] = radius.z != 0 ? NOT_LISTED : 0;
    UNROLL
    for (int word = 0; word < WRENCH_WORDS; word++)
        output.table.wrenches[index * WRENCH_WORDS + word] = 0;
    const BinTable bins = output.bins;
    if (bins.headCount > 0 && radius.y >= 0 && radius.z == 0) {
        addToBin(&bins.box->forBodies, bins.heads + firstHead, bins.links, index, position);
        addToBin(&bins.box->forParticles, bins.heads + firstHead, bins.links, index, position);
    }
    if (bins.headCount > 0 && radius.x >= 0 && radius.z == 0)
        addToBin(&bins.box->forFarFields, bins.heads + firstHead, bins.links, index, position);
}
