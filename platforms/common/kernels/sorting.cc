// Each set's probes are visited in the order of a space-filling curve, so that neighboring threads read
// neighboring nodes and bodies. No result depends on the order, so it is renewed only at intervals, by a
// counting sort.

DEVICE int computeMortonCode(GLOBAL const Bins* RESTRICT bins, real4 position) {
    const int3 bin = findBin(bins, getXyz(position));
    int code = 0;
    for (int bit = 0; bit < bins->counts.w; bit++)
        code |= ((bin.x >> bit & 1) << 2 | (bin.y >> bit & 1) << 1 | (bin.z >> bit & 1)) << (3 * bit);
    return code;
}

typedef struct {
    /** The buckets are scanned in `runLength` runs of that length. */
    int runLength;
    GLOBAL int *buckets, *runs;
    /** For each probe: its bucket and its rank there. */
    GLOBAL int2* assignments;
} SortTable;

/** @param movedCount  counts, for one probe in LANES, those that left their block of 4 x 4 x 4 buckets */
KERNEL void countProbes(Probes probes, GLOBAL const real4* posq, GLOBAL const Box* box, SortTable table,
                        GLOBAL int* movedCount) {
    for (int i = GLOBAL_ID; i < probes.count; i += GLOBAL_SIZE) {
        const Set set = probes.sets[probes.groupSets[i / LANES]];
        const Probe probe = probes.probes[i];
        const int code = probe.slot < 0 ? 0 : computeMortonCode(&box->forSorting, posq[probe.slot]);
        const int bucket = set.firstBucket +
                           (GET_REPLICA(probes, probe) << (3 * box->forSorting.counts.w - set.droppedBits)) +
                           (code >> set.droppedBits);
        if (i % LANES == 0 &&
            (table.assignments[i].x - set.firstBucket) >> 6 != (bucket - set.firstBucket) >> 6)
            ATOMIC_ADD(movedCount, 1);
        table.assignments[i] = make_int2(bucket, ATOMIC_ADD(&table.buckets[bucket], 1));
    }
}

/**
 * Replace each count by the sum of those before it in its run, and put the run's total in `totals`.
 * A second launch, on the totals as one run, completes a scan. The length is a multiple of LANES.
 */
KERNEL void scanRuns(int runCount, int runLength, GLOBAL int* counts, GLOBAL int* totals) {
    LOCAL LaneScratch scratch;
    const int countPerLane = runLength / LANES;
    for (int run = GROUP_ID; run < runCount; run += NUM_GROUPS) {
        GLOBAL int* laneCounts = counts + (run * runLength + LOCAL_ID * countPerLane);
        int laneTotal = 0, sum = 0;
        for (int i = 0; i < countPerLane; i++)
            laneTotal += laneCounts[i];
        for (int lane = 0; lane < LANES; lane++) {
            const int total = readLaneInt(laneTotal, lane, &scratch);
            sum += lane < LOCAL_ID ? total : 0;
        }
        for (int i = 0; i < countPerLane; i++) {
            const int count = laneCounts[i];
            laneCounts[i] = sum;
            sum += count;
        }
        if (LOCAL_ID == LANES - 1)
            totals[run] = sum;
    }
}

KERNEL void scatterProbes(Probes probes, SortTable table, GLOBAL Probe* sortedProbes,
                          GLOBAL int* sortedSlots) {
    for (int i = GLOBAL_ID; i < probes.count; i += GLOBAL_SIZE) {
        const int2 assignment = table.assignments[i];
        const int target =
            table.runs[assignment.x / table.runLength] + table.buckets[assignment.x] + assignment.y;
        sortedProbes[target] = probes.probes[i];
        sortedSlots[target] = probes.probes[i].slot;
    }
}
