// The driver for a GridBodyForce in a Context: from particles to poses, and from wrenches to particles.

KERNEL void fitPoses(int firstHead, Bodies bodies, Positions positions, PoseOutput output) {
    LOCAL LaneScratch scratch;
    clearInactiveHeads(output.bins, firstHead);
    for (int index = GLOBAL_ID / TEAM_SIZE; index < bodies.count; index += GLOBAL_SIZE / TEAM_SIZE) {
        const int4 body = bodies.entries[index];
        const Fit fit = fitBody(bodies, body, positions, &scratch);
        if (TEAM_INDEX == 0)
            publishFit(output, firstHead, index, fit, &bodies.shapes[body.w]);
    }
}

/** Solve BodyFit::stiffness * twist = torque, in the principal frame. */
DEVICE mixed3 solveTwist(Fit fit, mixed3 torque) {
    const mixed3 a = fromLab(fit.axes, fit.correlation.x), b = fromLab(fit.axes, fit.correlation.y),
                 c = fromLab(fit.axes, fit.correlation.z);
    // Scaled, so that the determinant of a heavy body stays within single precision. Of the two equal
    // off-diagonal elements, the one from the shorter column has the smaller rounding error.
    const mixed scale = 1 / (a.x + b.y + c.z);
    const mixed3 x = make_mixed3(b.y + c.z, -b.x, -c.x) * scale;
    const mixed3 y = make_mixed3(-b.x, a.x + c.z, -c.y) * scale;
    const mixed3 z = make_mixed3(-c.x, -c.y, a.x + b.y) * scale;
    return (cross(y, z) * torque.x + cross(z, x) * torque.y + cross(x, y) * torque.z) *
           (scale / dot(x, cross(y, z)));
}

/** Distribute each body's wrench to its particles, by the chain rule through the fit. */
KERNEL void distributeWrenches(int reportsOverflow, Bodies bodies, Positions positions,
                               GLOBAL const mm_ulong* wrenches, ForceBuffer forces,
                               GLOBAL EvaluatorStatus* status) {
    LOCAL LaneScratch scratch;
    for (int index = GLOBAL_ID / TEAM_SIZE; index < bodies.count; index += GLOBAL_SIZE / TEAM_SIZE) {
        const int4 body = bodies.entries[index];
        GLOBAL const Shape* shape = &bodies.shapes[body.w];
        const Fit fit = fitBody(bodies, body, positions, &scratch);
        Vector6 wrench;
        const bool isValid = readWrench(wrenches, index, shape, fit.axes, &wrench);
        const mixed3 twist = solveTwist(fit, wrench.angular);
        FOR_EACH_PARTICLE (i, body) {
            const mixed4 offset = bodies.offsets[body.z + i];
            const real3 force = toReal(toLab(fit.axes, wrench.linear * (offset.w / shape->moments.w) +
                                                           cross(twist, getMixedXyz(offset)) * offset.w));
            const int slot = bodies.slots[body.x + i];
            if (!(isValid && computeL1Norm(force) < FORCE_LIMIT)) {
                forces.values[slot] = OVERFLOW_SENTINEL;
                if (reportsOverflow)
                    ATOMIC_MIN(&status->overflowBody, index);
            } else if (offset.w != 0)
                addForce(forces, slot, realToFixedPoint(force.x), realToFixedPoint(force.y),
                         realToFixedPoint(force.z));
        }
    }
}
