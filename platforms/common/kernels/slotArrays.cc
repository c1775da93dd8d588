// Operations of the step kernel on complete arrays.

KERNEL void addSavedForces(int weight, int count, GLOBAL const mm_long* savedForces, GLOBAL mm_long* forces) {
    for (int i = GLOBAL_ID; i < count; i += GLOBAL_SIZE) {
        const bool isValid =
            fabs(fromFixedPoint(savedForces[i])) * weight + fabs(fromFixedPoint(forces[i])) < FORCE_LIMIT;
        forces[i] = isValid ? forces[i] + savedForces[i] * weight : OVERFLOW_SENTINEL;
    }
}

typedef struct {
    int toSlotOrder;
    /** The number of words in one element. */
    int width;
    GLOBAL int *bySlot, *sorted;
} PermuteLaunch;

/**
 * Copy an array from slot order to sorted order, or back. A padding element of the sorted copy gets bits that
 * are negative as an int, a float and a double.
 */
KERNEL void permuteArray(PermuteLaunch launch, int count, GLOBAL const int* sortedSlots) {
    const int width = launch.width;
    for (int i = GLOBAL_ID; i < count * width; i += GLOBAL_SIZE) {
        const int slot = sortedSlots[i / width];
        if (!launch.toSlotOrder)
            launch.sorted[i] = slot >= 0 ? launch.bySlot[slot * width + i % width] : (int)0xBFBFBFBFu;
        else if (slot >= 0)
            launch.bySlot[slot * width + i % width] = launch.sorted[i];
    }
}
