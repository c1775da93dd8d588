// Lists of the bodies whose potentials the sites of each body may sample.

typedef struct {
    int capacity, firstHead;
    /** Whether to count the lists that exceed the capacity. */
    int countsLongLists;
} NeighborLaunch;

typedef struct {
    /** Whether earlier bodies never act, which can hold under the OneWay rule. */
    int onlyLaterBodies;
    /** A count above the capacity makes that body try all others, which is slower and still exact. */
    GLOBAL int *counts, *bodies;
} NeighborLists;

KERNEL void listNeighbors(NeighborLaunch launch, int bodyCount, BinTable binTable,
                          GLOBAL const real4* centers, GLOBAL const real4* radii, OversizedBodies oversized,
                          NeighborLists lists, GLOBAL EvaluatorStatus* status) {
    GLOBAL const Bins* bins = &binTable.box->forBodies;
    // Each body has one task for each adjacent bin, and a last one for the oversized bodies.
    for (int task = GLOBAL_ID; task < SEARCH_TASKS_PER_BODY * bodyCount; task += GLOBAL_SIZE) {
        const int a = task / SEARCH_TASKS_PER_BODY;
        const real3 center = getXyz(centers[a]);
        const real4 radius = radii[a];
        const bool visitsOversized = task % SEARCH_TASKS_PER_BODY == SEARCH_TASKS_PER_BODY - 1;
        const int binKey = visitsOversized ? 0
                                           : getAdjacentBinKey(bins->counts, findBin(bins, center),
                                                               task % SEARCH_TASKS_PER_BODY);
        if (binKey < 0 || radius.x < 0 || radius.z != 0)
            continue;
        const int firstBody = a - a % bins->first.z;
        int next = visitsOversized ? oversized.indices[0] + 1
                                   : binTable.heads[launch.firstHead + getHeadIndex(bins, binKey, firstBody)];
        for (int visitCount = 1; next != 0; visitCount++) {
            const int b = next - 1 + (visitsOversized ? firstBody : 0);
            const int2 link =
                visitsOversized
                    ? make_int2(visitCount < LANES ? oversized.indices[visitCount] + 1 : 0, binKey)
                    : binTable.links[bins->first.y + b];
            const real4 other = centers[b];
            next = link.x;
            const real3 delta = wrapIntoCell(binTable.box->cells[0], center - getXyz(other));
            const real cutoff = radius.x + other.w;
            const bool mayReachImages = HAS_IMAGES && cutoff > binTable.box->limits.x;
            if (!isInBin(bins, b, link, binKey, firstBody) || (lists.onlyLaterBodies && b < a) ||
                (!mayReachImages && (b == a || dot(delta, delta) > cutoff * cutoff)))
                continue;
            const int rank = ATOMIC_ADD(&lists.counts[a], 1);
            if (rank < launch.capacity)
                lists.bodies[(size_t)a * launch.capacity + rank] = b;
            else if (launch.countsLongLists && (rank & (rank - 1)) == 0)
                ATOMIC_ADD(&status->longListCounts[findLowestBit(rank)], 1);
        }
    }
}
