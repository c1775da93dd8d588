// The kernel of the rigid integrators. It takes its forces from a ForceSource, which contextForces.cc or
// fusedForces.cc defines.

typedef struct {
    mm_long step;
    /** One of the STAGE_ constants. */
    int stage;
    int firstHead;
    /** The first threads move the bodies. The others take one slot each, from a range of free particles. */
    int bodyThreadCount, firstSlot, slotCount;
    /** As in DriftClock. */
    unsigned int tick;
    int isContinuous;
} StepLaunch;

typedef struct {
    /** By the shape index of Bodies. */
    GLOBAL const Motion* motions;
    int hasLoads;
    /** Each body's external force and torque, if hasLoads. */
    GLOBAL const mixed4* loads;
    /** Each body's diffusion grid, or -1. */
    GLOBAL const int* diffusionGrids;
} BodyDynamics;

/** The arrays that are indexed by slot. */
typedef struct {
    /** As in StepPlan::ParticleStep; negative except for free particles. */
    GLOBAL const mixed* coefficients;
    GLOBAL const int *diffusionGrids, *particleIndices;
    Positions positions;
    /** The inverse mass is in w. */
    GLOBAL mixed4* velocities;
} SlotArrays;

DEVICE bool isWithinLimit(mixed3 force) {
    return fabs(force.x) < FORCE_LIMIT && fabs(force.y) < FORCE_LIMIT && fabs(force.z) < FORCE_LIMIT;
}

DEVICE void storeVelocity(GLOBAL mixed4* RESTRICT velm, int slot, mixed3 velocity) {
    velm[slot] = make_mixed4(velocity.x, velocity.y, velocity.z, velm[slot].w);
}

/**
 * The first stage of a body's step: the total wrench about the center of mass, in the principal frame.
 * Returns false if a force or a position is invalid.
 */
DEVICE bool gatherWrench(Bodies bodies, BodyDynamics dynamics, ForceSource source, int index, int4 body,
                         Fit fit, Vector6* wrench, LOCAL_ARG LaneScratch* scratch) {
    bool isValid = loadBodyWrench(source, index, &bodies.shapes[body.w], fit.axes, wrench);
    isValid = isValid && isFiniteFit(fit);
    if (dynamics.hasLoads) {
        wrench->linear += fromLab(fit.axes, getMixedXyz(dynamics.loads[2 * index]));
        wrench->angular += fromLab(fit.axes, getMixedXyz(dynamics.loads[2 * index + 1]));
    }
    Vector6 sum = {make_mixed3(0, 0, 0), make_mixed3(0, 0, 0)};
    FOR_EACH_PARTICLE (i, body) {
        const mixed3 force = loadForce(source, bodies.slots[body.x + i]);
        isValid = isValid && isWithinLimit(force);
        sum.linear += fromLab(fit.axes, force);
        sum.angular += cross(getMixedXyz(bodies.offsets[body.z + i]), fromLab(fit.axes, force));
    }
    wrench->linear += sumTeam(sum.linear, scratch);
    wrench->angular += sumTeam(sum.angular, scratch);
    return !isAnyOfTeam(!isValid, scratch);
}

/** The lab-frame momentum, and the angular momentum about the center of mass. */
DEVICE Vector6 gatherMomentum(Bodies bodies, int4 body, Axes axes, SlotArrays arrays,
                              LOCAL_ARG LaneScratch* scratch) {
    Vector6 sum = {make_mixed3(0, 0, 0), make_mixed3(0, 0, 0)};
    FOR_EACH_PARTICLE (i, body) {
        const mixed4 offset = bodies.offsets[body.z + i];
        const mixed3 momentum = getMixedXyz(arrays.velocities[bodies.slots[body.x + i]]) * offset.w;
        sum.linear += momentum;
        sum.angular += cross(toLab(axes, getMixedXyz(offset)), momentum);
    }
    sum.linear = sumTeam(sum.linear, scratch);
    sum.angular = sumTeam(sum.angular, scratch);
    return sum;
}

/** Bodies are uncoupled, so one call takes a body through all stages. Returns false if it cannot move. */
DEVICE bool moveBody(StepContext context, Bodies bodies, BodyDynamics dynamics, SlotArrays arrays,
                     ForceSource source, int index, int4 body, LOCAL_ARG LaneScratch* scratch) {
    const Fit fit = fitBody(bodies, body, arrays.positions, scratch);
    Vector6 wrench;
    if (!gatherWrench(bodies, dynamics, source, index, body, fit, &wrench, scratch))
        return false;

    GLOBAL const Motion* motion = &dynamics.motions[body.w];
    const int field = BATH_FIELD(dynamics.diffusionGrids, index);
    Pose pose = {fit.center, fit.axes};
#if BROWNIAN_BODIES
    pose = updatePose(pose, computeDisplacement(context, index, field, motion, pose, wrench));
#else
    const mixed4 moments = bodies.shapes[body.w].moments;
    Vector6 momentum = gatherMomentum(bodies, body, fit.axes, arrays, scratch);
    momentum.linear += toLab(fit.axes, wrench.linear) * context.settings.stepSize;
    momentum.angular += toLab(fit.axes, wrench.angular) * context.settings.stepSize;
    pose = propagateBody(context, index, field, motion, moments, pose, &momentum);
    const mixed3 spin = divideEach(fromLab(pose.axes, momentum.angular), getMixedXyz(moments));
#endif
    FOR_EACH_PARTICLE (i, body) {
        const mixed3 offset = getMixedXyz(bodies.offsets[body.z + i]);
        const int slot = bodies.slots[body.x + i];
        if (motion->translates + motion->rotates != 0)
            storePosition(arrays.positions, slot, pose.center + toLab(pose.axes, offset));
#if !BROWNIAN_BODIES
        storeVelocity(arrays.velocities, slot,
                      momentum.linear * (1 / moments.w) + toLab(pose.axes, cross(spin, offset)));
#endif
    }
    return true;
}

/** @param displacements  the input and output of OpenMM's constraint solver */
DEVICE bool moveParticle(StepContext context, int stage, SlotArrays arrays, GLOBAL mixed4* displacements,
                         ForceSource source, int slot, mixed coefficient) {
    const int particle = arrays.particleIndices[slot];
    const int field = BATH_FIELD(arrays.diffusionGrids, slot);
    const mixed3 position = loadPosition(arrays.positions, slot);
    const mixed3 force = loadForce(source, slot);
    if (!isWithinLimit(force) || !isFinite3(toReal(position)))
        return false;
    mixed3 displacement = stage == STAGE_ACCEPT ? getMixedXyz(displacements[slot]) : make_mixed3(0, 0, 0);
#if BROWNIAN_PARTICLES
    if (stage != STAGE_ACCEPT)
        displacement = diffuseParticle(context, particle, field, coefficient, position, force);
#else
    const mixed stepSize = context.settings.stepSize;
    const mixed4 previous = arrays.velocities[slot];
    mixed3 velocity = getMixedXyz(previous);
    if (stage == STAGE_COMPLETE_STEP || stage == STAGE_KICK)
        velocity += force * (previous.w * stepSize);
    if (stage == STAGE_COMPLETE_STEP || stage == STAGE_PROPOSE)
        displacement =
            propagateParticle(context, particle, field, coefficient, previous.w, position, &velocity);
    // Between them, these two stages add the solver's correction to the velocity.
    if (stage == STAGE_PROPOSE || stage == STAGE_ACCEPT)
        velocity += displacement * ((stage == STAGE_ACCEPT ? 1 : -1) / stepSize);
    arrays.velocities[slot] = make_mixed4(velocity.x, velocity.y, velocity.z, previous.w);
#endif
    if (stage == STAGE_PROPOSE)
        displacements[slot] = make_mixed4(displacement.x, displacement.y, displacement.z, 0);
    else if (stage != STAGE_KICK)
        storePosition(arrays.positions, slot, position + displacement);
    return true;
}

KERNEL void advanceStep(StepLaunch launch, GLOBAL const Settings* settings, BathTables bath, Bodies bodies,
                        BodyDynamics dynamics, SlotArrays arrays, GLOBAL mixed4* displacements,
                        StabilityTables stability, ForceSource source) {
    LOCAL LaneScratch scratch;
    const DriftHistory history = {launch.tick, (unsigned int)settings->slowInterval, launch.isContinuous,
                                  stability};
    const StepContext context = {launch.step, *settings, bath, history};
    GLOBAL StepStatus* status = stability.status;
    const bool moves = launch.stage != STAGE_UPDATE_POSES_ONLY && status->failedStep >= launch.step;
    prepareBins(source, launch.firstHead);
    // Without bodies the compiler removes their code, and with it most of the registers.
    for (int index = GLOBAL_ID / TEAM_SIZE;
         HAS_BODIES && index < launch.bodyThreadCount / TEAM_SIZE && index < bodies.count;
         index += GLOBAL_SIZE / TEAM_SIZE) {
        const int4 body = bodies.entries[index];
        if (moves && !moveBody(context, bodies, dynamics, arrays, source, index, body, &scratch)) {
            status->failedStep = launch.step;
            ATOMIC_MIN(&status->failedBody, index);
        }
        publishBody(source, launch.firstHead, bodies, index, body, arrays.positions, &scratch);
    }

    // If the launch is large enough, only the threads that had no body take particles.
    const int firstThread = launch.bodyThreadCount < GLOBAL_SIZE ? launch.bodyThreadCount : 0;
    for (int i = (int)GLOBAL_ID - firstThread; moves && i >= 0 && i < launch.slotCount;
         i += GLOBAL_SIZE - firstThread) {
        const int slot = launch.firstSlot + i;
        const mixed coefficient = arrays.coefficients[slot];
        if (coefficient >= 0 &&
            !moveParticle(context, launch.stage, arrays, displacements, source, slot, coefficient)) {
            status->failedStep = launch.step;
            ATOMIC_MIN(&status->failedParticle, arrays.particleIndices[slot]);
        }
    }
}
