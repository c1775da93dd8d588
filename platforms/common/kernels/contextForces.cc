// The ForceSource of an ordinary step, which reads the forces that OpenMM has summed.

typedef struct {
    ForceBuffer buffer;
} ForceSource;

DEVICE mixed3 loadForce(ForceSource source, int slot) {
    GLOBAL const mm_long* forces = (GLOBAL const mm_long*)source.buffer.values + slot;
    const int stride = source.buffer.paddedSize;
    return make_mixed3((mixed)forces[0], (mixed)forces[stride], (mixed)forces[2 * stride]) *
           (mixed)(1.0 / 0x100000000);
}

// All forces are on particles, and there is no evaluator to prepare.

DEVICE bool loadBodyWrench(ForceSource source, int index, GLOBAL const Shape* shape, Axes axes,
                           Vector6* wrench) {
    wrench->linear = wrench->angular = make_mixed3(0, 0, 0);
    return true;
}

DEVICE void prepareBins(ForceSource source, int firstHead) {}

DEVICE void publishBody(ForceSource source, int firstHead, Bodies bodies, int index, int4 body,
                        Positions positions, LOCAL_ARG LaneScratch* scratch) {}
