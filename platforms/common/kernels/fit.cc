// The best fit of a body to its particles, as in BodyShape::fit().
//
// TEAM_SIZE threads share a body: one if all bodies are small, and otherwise a block.

#define TEAM_INDEX (GLOBAL_ID % TEAM_SIZE)

// If every body has exactly four particles, the loop unrolls and its loads overlap.
#ifdef ONLY_FOUR_PARTICLES
#define FOR_EACH_PARTICLE(i, body)                                                                           \
    UNROLL                                                                                                   \
    for (int i = 0; i < 4; i++)
#else
#define FOR_EACH_PARTICLE(i, body) for (int i = TEAM_INDEX; i < body.y; i += TEAM_SIZE)
#endif

#if defined(USE_DOUBLE_PRECISION) || defined(USE_MIXED_PRECISION)
#define FIT_TOLERANCE 1e-13
#else
#define FIT_TOLERANCE 4e-6f
#endif

/** The positions of all particles, by slot. The corrections are used in mixed precision only. */
typedef struct {
    GLOBAL real4 *posq, *corrections;
} Positions;

typedef struct {
    /** The principal moments of inertia, and in w the mass. */
    mixed4 moments;
    /** The axes and the origin of the body frame, in the principal frame. */
    mixed4 x, y, z, origin;
} Shape;

typedef struct {
    int count;
    /** For each body: its first element in `slots`, its particle count, its first offset, and its shape. */
    GLOBAL const int4* entries;
    GLOBAL const int* slots;
    /** The position of a particle in the principal frame, with its mass in w. */
    GLOBAL const mixed4* offsets;
    GLOBAL const Shape* shapes;
} Bodies;

/** Three vectors in the lab frame. */
typedef struct {
    mixed3 x, y, z;
} Axes;

typedef struct {
    mixed3 center;
    Axes axes;
    /** The columns of the mass-weighted correlation of positions with offsets. */
    Axes correlation;
} Fit;

/** A displacement, a wrench or a momentum. */
typedef struct {
    mixed3 linear, angular;
} Vector6;

DEVICE mixed3 getMixedXyz(mixed4 v) {
    return make_mixed3(v.x, v.y, v.z);
}

DEVICE mixed3 toMixed(real3 v) {
    return make_mixed3(v.x, v.y, v.z);
}

DEVICE real3 toReal(mixed3 v) {
    return make_real3((real)v.x, (real)v.y, (real)v.z);
}

DEVICE mixed3 toLab(Axes axes, mixed3 v) {
    return axes.x * v.x + axes.y * v.y + axes.z * v.z;
}

DEVICE mixed3 fromLab(Axes axes, mixed3 v) {
    return make_mixed3(dot(axes.x, v), dot(axes.y, v), dot(axes.z, v));
}

DEVICE mixed3 loadPosition(Positions positions, int slot) {
#ifdef USE_MIXED_PRECISION
    return toMixed(getXyz(positions.posq[slot])) + toMixed(getXyz(positions.corrections[slot]));
#else
    return getXyz(positions.posq[slot]);
#endif
}

DEVICE void storePosition(Positions positions, int slot, mixed3 position) {
    const real3 rounded = toReal(position);
    positions.posq[slot] = appendW(rounded, positions.posq[slot].w);
#ifdef USE_MIXED_PRECISION
    positions.corrections[slot] = appendW(toReal(position - toMixed(rounded)), 0);
#endif
}

DEVICE mixed3 sumTeam(mixed3 v, LOCAL_ARG LaneScratch* scratch) {
#if TEAM_SIZE > 1
    v.x = sumLanes(v.x, scratch);
    v.y = sumLanes(v.y, scratch);
    v.z = sumLanes(v.z, scratch);
#endif
    return v;
}

DEVICE bool isAnyOfTeam(bool vote, LOCAL_ARG LaneScratch* scratch) {
#if TEAM_SIZE > 1
    return collectVotes(vote, scratch) != 0;
#else
    return vote;
#endif
}

DEVICE void syncTeam() {
#if TEAM_SIZE > 1
    SYNC_LANES
#endif
}

DEVICE mixed3 normalizeVector(mixed3 v) {
    return v * rsqrt(dot(v, v));
}

/** Rotate two axes in their plane to fit two vectors best, and return a measure of the angle. */
DEVICE mixed alignPair(mixed3* first, mixed3* second, mixed3 firstTarget, mixed3 secondTarget) {
    mixed c = dot(*first, firstTarget) + dot(*second, secondTarget);
    mixed s = dot(*second, firstTarget) - dot(*first, secondTarget);
    const mixed scale = rsqrt(c * c + s * s);
    c *= scale;
    s *= scale;
    const mixed3 rotated = *first * c + *second * s;
    *second = *second * c - *first * s;
    *first = rotated;
    return fabs(s) + (c < 0 ? 1 : 0);
}

DEVICE Fit fitBody(Bodies bodies, int4 body, Positions positions, LOCAL_ARG LaneScratch* scratch) {
    const mixed mass = bodies.shapes[body.w].moments.w;
    const mixed3 anchor = loadPosition(positions, bodies.slots[body.x]);
    mixed3 shift = make_mixed3(0, 0, 0);
    Axes sums = {shift, shift, shift};
    FOR_EACH_PARTICLE (i, body) {
        const mixed4 offset = bodies.offsets[body.z + i];
        const mixed3 weighted =
            (loadPosition(positions, bodies.slots[body.x + i]) - anchor) * (offset.w / mass);
        shift += weighted;
        sums.x += weighted * offset.x;
        sums.y += weighted * offset.y;
        sums.z += weighted * offset.z;
    }
    Fit fit;
    fit.center = anchor + sumTeam(shift, scratch);
    sums.x = sumTeam(sums.x, scratch);
    sums.y = sumTeam(sums.y, scratch);
    sums.z = sumTeam(sums.z, scratch);

    // In the principal frame the columns of an undeformed body lie along its axes, longest first, so this
    // initial guess is exact. For a deformed body, optimal rotations about successive axes converge.
    Axes axes;
    axes.x = normalizeVector(sums.x);
    axes.y = normalizeVector(sums.y - axes.x * dot(axes.x, sums.y));
    axes.z = cross(axes.x, axes.y);
    for (int sweep = 0; sweep < 200; sweep++) {
        mixed change = alignPair(&axes.x, &axes.y, sums.x, sums.y);
        change += alignPair(&axes.z, &axes.x, sums.z, sums.x);
        change += alignPair(&axes.y, &axes.z, sums.y, sums.z);
        if (!(change > FIT_TOLERANCE))
            break;
    }
    fit.axes = axes;
    fit.correlation.x = sums.x * mass;
    fit.correlation.y = sums.y * mass;
    fit.correlation.z = sums.z * mass;
    return fit;
}

DEVICE bool isFiniteFit(Fit fit) {
    return isFinite3(toReal(fit.center + fit.axes.x + fit.axes.y));
}
