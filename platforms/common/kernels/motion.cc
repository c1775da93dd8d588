// How one body or particle moves in a step, as in HostStep. BROWNIAN_BODIES and BROWNIAN_PARTICLES
// are 1 or 0. What is not Brownian is inertial, with a heat bath if LANGEVIN is 1.

typedef struct {
    mixed stepSize, kT, inverseDriftEnergyScale;
    int seed, noiseEpoch, slowInterval;
    /** The index of the temperature field, which is scaled to give kT, or -1. */
    int temperatureField;
} Settings;

/** As StepPlan::Motion. The matrices, row by row, are the response and the noise, or the modes transposed and
 * plain. */
typedef struct {
    mixed first[36], second[36], rates[6];
    /** Each is 1 or 0. */
    mixed translates, rotates;
} Motion;

typedef struct {
    GLOBAL const Cell* cells;
    /** For each diffusion grid. */
    GLOBAL const mixed4* axisFactors;
} BathGeometry;

/** The grids of the heat bath. */
typedef struct {
    Fields fields;
    BathGeometry geometry;
} BathTables;

/** What a step needs besides the body or particle that it moves. */
typedef struct {
    mm_long step;
    Settings settings;
    BathTables bath;
    DriftHistory driftHistory;
} StepContext;

/** The heat bath at one point: kT, and the factor on mobility with its gradient. */
typedef struct {
    mixed kT, scale;
    mixed3 gradient;
} Bath;

typedef struct {
    mixed3 center;
    Axes axes;
} Pose;

#ifdef HAS_BATH_FIELDS
#define BATH_FIELD(table, index) table[index]
#else
#define BATH_FIELD(table, index) -1
#endif

DEVICE real4 sampleBathField(StepContext context, int index, mixed3 point) {
    GLOBAL const Field* field = &context.bath.fields.headers[index];
    const real3 offset = wrapIntoCell(context.bath.geometry.cells[field->potential.traits.y],
                                      toReal(point) - getXyz(field->center));
    return sampleField(field, context.bath.fields.values, computeFieldCoordinates(field, offset));
}

DEVICE Bath sampleBath(StepContext context, int diffusionField, mixed3 point) {
    Bath bath = {context.settings.kT, 1, make_mixed3(0, 0, 0)};
#ifdef HAS_BATH_FIELDS
    if (context.settings.temperatureField >= 0)
        bath.kT = fmax(sampleBathField(context, context.settings.temperatureField, point).w, (real)0);
    if (diffusionField >= 0) {
        const real4 sample = sampleBathField(context, diffusionField, point);
        bath.scale = fmax(sample.w, (real)0);
        bath.gradient = toMixed(getXyz(sample));
    }
#endif
    return bath;
}

DEVICE Bath sampleBodyBath(StepContext context, int diffusionField, mixed3 point) {
    if (!TEMPERATURE_FIELD_ON_BODIES)
        context.settings.temperatureField = -1;
    return sampleBath(context, diffusionField, point);
}

DEVICE mixed3 drawNoise(StepContext context, int index, int stream) {
    return drawNormalNoise(context.settings.seed, context.settings.noiseEpoch, context.step, index, stream);
}

/** Draw six normal numbers of a given variance in the lab frame, and rotate them to a body's axes. */
DEVICE Vector6 drawBodyNoise(StepContext context, int index, Axes axes, mixed variance) {
    Vector6 noise;
    noise.linear = fromLab(axes, drawNoise(context, index, STREAM_TRANSLATION)) * sqrt(variance);
    noise.angular = fromLab(axes, drawNoise(context, index, STREAM_ROTATION)) * sqrt(variance);
    return noise;
}

DEVICE mixed multiplyRow(GLOBAL const mixed* RESTRICT row, Vector6 v) {
    return row[0] * v.linear.x + row[1] * v.linear.y + row[2] * v.linear.z + row[3] * v.angular.x +
           row[4] * v.angular.y + row[5] * v.angular.z;
}

DEVICE Vector6 multiplyMatrix(GLOBAL const mixed* RESTRICT m, Vector6 v) {
    Vector6 product;
    product.linear = make_mixed3(multiplyRow(m, v), multiplyRow(m + 6, v), multiplyRow(m + 12, v));
    product.angular = make_mixed3(multiplyRow(m + 18, v), multiplyRow(m + 24, v), multiplyRow(m + 30, v));
    return product;
}

DEVICE mixed3 divideEach(mixed3 a, mixed3 b) {
    return make_mixed3(a.x / b.x, a.y / b.y, a.z / b.z);
}

/** Rotate axes by a rotation vector in the lab frame. */
DEVICE Axes rotateAxes(Axes axes, mixed3 angle) {
    // The fast sine has a fixed absolute error, which would dominate a small angle.
    const mixed square = dot(angle, angle) / 4;
    mixed w = 1 - square / 2 * (1 - square / 12 * (1 - square / 30));
    mixed sinc = 1 - square / 6 * (1 - square / 20 * (1 - square / 42));
    if (square > 1e-3f) {
        w = cos(sqrt(square));
        sinc = sin(sqrt(square)) / sqrt(square);
    }
    const mixed3 q = angle * (sinc / 2);
    axes.x += cross(q, cross(q, axes.x) + axes.x * w) * (mixed)2;
    axes.y += cross(q, cross(q, axes.y) + axes.y * w) * (mixed)2;
    axes.z += cross(q, cross(q, axes.z) + axes.z * w) * (mixed)2;
    return axes;
}

DEVICE mixed3 multiplyEach(mixed3 a, mixed3 b) {
    return make_mixed3(a.x * b.x, a.y * b.y, a.z * b.z);
}

DEVICE mixed3 getAxisFactors(StepContext context, int field) {
    return field < 0 ? make_mixed3(1, 1, 1) : getMixedXyz(context.bath.geometry.axisFactors[field]);
}

/** The second stage of a Brownian step. The wrench and the displacement are in the principal frame. */
DEVICE Vector6 computeDisplacement(StepContext context, int index, int field,
                                   GLOBAL const Motion* RESTRICT motion, Pose pose, Vector6 wrench) {
    const Bath bath = sampleBodyBath(context, field, pose.center);
    const Vector6 drive = {wrench.linear * bath.scale + fromLab(pose.axes, bath.gradient) * bath.kT,
                           wrench.angular * bath.scale};
    const Vector6 drift = multiplyMatrix(motion->first, drive);
    const mixed weight = context.settings.inverseDriftEnergyScale;
    if (TEAM_INDEX == 0 && (dot(drift.linear, wrench.linear) + dot(drift.angular, wrench.angular)) * weight >
                               DRIFT_RECORD_THRESHOLD) {
        const Vector6 scaled = multiplyMatrix(motion->second, wrench);
        const mixed factor = sqrt(bath.scale * weight / 2);
        addDrift(context.driftHistory, true, index, toLab(pose.axes, scaled.linear) * factor,
                 toLab(pose.axes, scaled.angular) * factor);
    }
    const Vector6 noise =
        multiplyMatrix(motion->second, drawBodyNoise(context, index, pose.axes, bath.kT * bath.scale));
    const Vector6 displacement = {drift.linear + noise.linear, drift.angular + noise.angular};
    return displacement;
}

/** The third stage of a Brownian step. */
DEVICE Pose updatePose(Pose pose, Vector6 displacement) {
    const mixed3 halfRotation = toLab(pose.axes, displacement.angular) * (mixed)0.5f;
    pose.axes = rotateAxes(pose.axes, halfRotation);
    pose.center += toLab(pose.axes, displacement.linear);
    pose.axes = rotateAxes(pose.axes, halfRotation);
    return pose;
}

DEVICE mixed3 diffuseParticle(StepContext context, int particle, int field, mixed mobility, mixed3 position,
                              mixed3 force) {
    const Bath bath = sampleBath(context, field, position);
    const mixed3 response = getAxisFactors(context, field) * (mobility * context.settings.stepSize);
    const mixed3 weights = response * (bath.scale * context.settings.inverseDriftEnergyScale);
    if (dot(weights, multiplyEach(force, force)) > DRIFT_RECORD_THRESHOLD)
        addDrift(context.driftHistory, false, particle,
                 multiplyEach(force, make_mixed3(sqrt(weights.x), sqrt(weights.y), sqrt(weights.z))),
                 make_mixed3(0, 0, 0));
    const mixed3 variance = response * (2 * bath.kT * bath.scale);
    return multiplyEach(force * bath.scale + bath.gradient * bath.kT, response) +
           multiplyEach(drawNoise(context, particle, STREAM_PARTICLE),
                        make_mixed3(sqrt(variance.x), sqrt(variance.y), sqrt(variance.z)));
}

DEVICE mixed applyOrnsteinUhlenbeck(mixed value, mixed noise, mixed exponent) {
#ifdef CORRECTION_THRESHOLD
    if (exponent > CORRECTION_THRESHOLD) {
        // The bound keeps the rate of a pinned direction within single precision.
        const mixed halfExponent = fmin(exponent, (mixed)1e20f) / 2;
        return ((1 - halfExponent) * value + 2 * sqrt(halfExponent) * noise) / (1 + halfExponent);
    }
#endif
    const mixed loss = -expm1(-exponent);
    return value - loss * value + sqrt(loss * (2 - loss)) * noise;
}

DEVICE mixed3 applyOrnsteinUhlenbeck3(mixed3 value, mixed3 noise, GLOBAL const mixed* RESTRICT rates,
                                      mixed time) {
    return make_mixed3(applyOrnsteinUhlenbeck(value.x, noise.x, rates[0] * time),
                       applyOrnsteinUhlenbeck(value.y, noise.y, rates[1] * time),
                       applyOrnsteinUhlenbeck(value.z, noise.z, rates[2] * time));
}

/** Propagate a free rotor, given an angular momentum in the lab frame. */
DEVICE Axes rotateFreeBody(Axes axes, mixed4 moments, mixed3 momentum, mixed time) {
    const mixed excessX = (1 / moments.x - 1 / moments.y) * time,
                excessZ = (1 / moments.z - 1 / moments.y) * time;
    axes = rotateAxes(axes, axes.x * (dot(axes.x, momentum) * excessX / 2));
    axes = rotateAxes(axes, axes.z * (dot(axes.z, momentum) * excessZ));
    axes = rotateAxes(axes, axes.x * (dot(axes.x, momentum) * excessX / 2));
    return rotateAxes(axes, momentum * (time / moments.y));
}

/** The inertial step of a body after its kick. The momentum is in the lab frame. */
DEVICE Pose propagateBody(StepContext context, int index, int field, GLOBAL const Motion* RESTRICT motion,
                          mixed4 moments, Pose pose, Vector6* momentum) {
    const mixed halfStep = context.settings.stepSize / 2;
    momentum->linear = momentum->linear * motion->translates;
    momentum->angular = momentum->angular * motion->rotates;
    const mixed3 firstHalf = momentum->linear * (halfStep / moments.w);
    pose.axes = rotateFreeBody(pose.axes, moments, momentum->angular, halfStep);
#if LANGEVIN
    const Bath bath = sampleBodyBath(context, field, pose.center + firstHalf);
    const mixed rootMass = sqrt(moments.w);
    const mixed3 roots = make_mixed3(sqrt(moments.x), sqrt(moments.y), sqrt(moments.z));
    Vector6 weighted = {fromLab(pose.axes, momentum->linear) * (1 / rootMass),
                        divideEach(fromLab(pose.axes, momentum->angular), roots)};
    Vector6 amplitudes = multiplyMatrix(motion->first, weighted);
    const Vector6 noise = multiplyMatrix(motion->first, drawBodyNoise(context, index, pose.axes, bath.kT));
    amplitudes.linear =
        applyOrnsteinUhlenbeck3(amplitudes.linear, noise.linear, motion->rates, 2 * halfStep / bath.scale);
    amplitudes.angular = applyOrnsteinUhlenbeck3(amplitudes.angular, noise.angular, motion->rates + 3,
                                                 2 * halfStep / bath.scale);
    weighted = multiplyMatrix(motion->second, amplitudes);
    momentum->linear = toLab(pose.axes, weighted.linear) * (rootMass * motion->translates);
    momentum->angular = toLab(pose.axes, multiplyEach(weighted.angular, roots)) * motion->rotates;
#endif
    pose.center += firstHalf + momentum->linear * (halfStep / moments.w);
    pose.axes = rotateFreeBody(pose.axes, moments, momentum->angular, halfStep);
    return pose;
}

/** The inertial step of a particle after its kick. Returns the displacement. */
DEVICE mixed3 propagateParticle(StepContext context, int particle, int field, mixed rate, mixed inverseMass,
                                mixed3 position, mixed3* velocity) {
    const mixed halfStep = context.settings.stepSize / 2;
    const mixed3 firstHalf = *velocity * halfStep;
#if LANGEVIN
    const Bath bath = sampleBath(context, field, position + firstHalf);
    const mixed3 noise = drawNoise(context, particle, STREAM_PARTICLE) * sqrt(bath.kT * inverseMass);
    const mixed exponent = rate * 2 * halfStep / bath.scale;
    const mixed3 factors = getAxisFactors(context, field);
    *velocity = make_mixed3(applyOrnsteinUhlenbeck(velocity->x, noise.x, exponent / factors.x),
                            applyOrnsteinUhlenbeck(velocity->y, noise.y, exponent / factors.y),
                            applyOrnsteinUhlenbeck(velocity->z, noise.z, exponent / factors.z));
#endif
    return firstHalf + *velocity * halfStep;
}
