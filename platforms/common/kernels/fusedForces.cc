// The ForceSource of a fused step, which drives the pose evaluator of the System's only force. It reads the
// evaluator's own sums and writes the next poses, which saves three launches and OpenMM's force buffer.

/** The output of the particle term, by rank and slot. */
typedef struct {
    int paddedSize, rankCount;
    GLOBAL const real4* values;
} ParticleForces;

typedef struct {
    ParticleForces particleForces;
    PoseOutput poses;
} ForceSource;

DEVICE mixed3 loadForce(ForceSource source, int slot) {
    const ParticleForces forces = source.particleForces;
    real3 sum = getZeroVector();
    for (int rank = 0; rank < forces.rankCount; rank++)
        sum += getXyz(forces.values[rank * forces.paddedSize + slot]);
    return toMixed(sum);
}

DEVICE bool loadBodyWrench(ForceSource source, int index, GLOBAL const Shape* shape, Axes axes,
                           Vector6* wrench) {
    return readWrench(source.poses.table.wrenches, index, shape, axes, wrench);
}

DEVICE void prepareBins(ForceSource source, int firstHead) {
    clearInactiveHeads(source.poses.bins, firstHead);
}

DEVICE void publishBody(ForceSource source, int firstHead, Bodies bodies, int index, int4 body,
                        Positions positions, LOCAL_ARG LaneScratch* scratch) {
    // Fit the stored positions again, so that a restart from them gives identical results.
    syncTeam();
    const Fit fit = fitBody(bodies, body, positions, scratch);
    if (TEAM_INDEX == 0)
        publishFit(source.poses, firstHead, index, fit, &bodies.shapes[body.w]);
}
