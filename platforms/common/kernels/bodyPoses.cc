// The conversions between a fitted body and the pose evaluator's tables.

DEVICE void publishFit(PoseOutput output, int firstHead, int index, Fit fit, GLOBAL const Shape* shape) {
    const real3 x = toReal(toLab(fit.axes, getMixedXyz(shape->x)));
    const real3 y = toReal(toLab(fit.axes, getMixedXyz(shape->y)));
    const real3 z = toReal(toLab(fit.axes, getMixedXyz(shape->z)));
    const real3 position = toReal(fit.center + toLab(fit.axes, getMixedXyz(shape->origin)));
    Affine pose;
    pose.x = make_real4(x.x, y.x, z.x, position.x);
    pose.y = make_real4(x.y, y.y, z.y, position.y);
    pose.z = make_real4(x.z, y.z, z.z, position.z);
    publishPose(output, firstHead, index, pose);
}

/** Read a body's wrench about its center of mass, in the principal frame. Returns false on overflow.
 */
DEVICE bool readWrench(GLOBAL const mm_ulong* wrenches, int body, GLOBAL const Shape* RESTRICT shape,
                       Axes axes, Vector6* wrench) {
    GLOBAL const mm_long* words = (GLOBAL const mm_long*)&wrenches[body * WRENCH_WORDS];
    const mixed scale = (mixed)(1.0 / 0x100000000);
    wrench->linear = fromLab(axes, make_mixed3((mixed)words[0], (mixed)words[1], (mixed)words[2]) * scale);
    wrench->angular = fromLab(axes, make_mixed3((mixed)words[3], (mixed)words[4], (mixed)words[5]) * scale) +
                      cross(getMixedXyz(shape->origin), wrench->linear);
    return words[SIZE_WORD] < (mm_long)FORCE_LIMIT;
}
