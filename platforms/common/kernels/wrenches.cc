// Sums of force and torque on bodies. They are in fixed point, so the order of the terms does not matter.
//
// A body has WRENCH_WORDS words: force; torque about its position; the total size of its large terms, which
// reveals an overflow; and its share of the energy.

/** Terms below this are not counted: it would take millions of them, all of one sign, to overflow a sum. */
#define LARGE_TERM 1024

/** Written in place of a force that has overflowed. It is beyond FORCE_LIMIT and within range. */
#define OVERFLOW_SENTINEL 0x6000000000000000L

DEVICE real fromFixedPoint(mm_long value) {
    return value * (real)(1.0 / 0x100000000);
}

/** One word of a term, before it is scaled to fixed point. */
DEVICE real getWrenchWord(int word, real3 force, real3 torque, real energy) {
    const real size = computeL1Norm(force) + computeL1Norm(torque) + fabs(energy);
    const real counted = size < LARGE_TERM ? 0 : size < FORCE_LIMIT ? size : FORCE_LIMIT;
    const real3 v = word < TORQUE_WORD ? force
                    : word < SIZE_WORD ? torque
                                       : make_real3(counted * (real)(1.0 / 0x100000000), energy, 0);
    const int axis = word % 3;
    return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}

DEVICE void addWrenchWord(GLOBAL mm_ulong* wrenches, int body, int word, mm_long value) {
    if (value != 0)
        ATOMIC_ADD(&wrenches[body * WRENCH_WORDS + word], (mm_ulong)value);
}

/** Add a term that eight lanes all hold, one word from each. */
DEVICE void addWrenchTogether(GLOBAL mm_ulong* wrenches, int body, real3 force, real3 torque, real energy) {
    const int word = LOCAL_ID % WRENCH_WORDS;
    addWrenchWord(wrenches, body, word, realToFixedPoint(getWrenchWord(word, force, torque, energy)));
}

/** OpenMM's fixed-point forces, by axis and slot. */
typedef struct {
    int paddedSize;
    GLOBAL mm_ulong* values;
} ForceBuffer;

DEVICE void addForce(ForceBuffer forces, int slot, mm_long x, mm_long y, mm_long z) {
    ATOMIC_ADD(&forces.values[slot], (mm_ulong)x);
    ATOMIC_ADD(&forces.values[slot + forces.paddedSize], (mm_ulong)y);
    ATOMIC_ADD(&forces.values[slot + 2 * forces.paddedSize], (mm_ulong)z);
}
