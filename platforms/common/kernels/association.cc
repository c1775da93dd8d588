// The steps of an association rate, as in HostAssociationKernel.cpp. A block advances one walker at a time,
// and its lanes hold equal copies of the walker's state.

/** As Walker on the host. */
typedef struct {
    mm_long id;
    int stepCount;
    float position[3], rotation[4];
    float driftPower, coordinate, minCoordinate, lowerBound, upperBound, weight;
    int slot, level;
} Walker;

/** As PairMobility::Body. */
typedef struct {
    Affine rotation, coupling, translation;
    real4 center;
} BodyMobility;

/** As GapField. */
typedef struct {
    real margin, halfWidth, nodesPerNm;
    int firstProbe, probeCount, firstNode;
} GapField;

/** As the members of AssociationPlan, its StepRule and its PairMobility. */
typedef struct {
    BodyMobility bodies[2];
    GapField gapFields[2];
    real couplingStrength, contactDistance, squaredRadii, meanTranslation;
    real gapFactor, minGap, minReactionGap, sphereFactor, sphereRadius, driftEnergy, gapCutoff;
    real reactionDistance, escapeRadius, gridCutoff;
    int contactCount, minContactCount;
} PairRules;

typedef struct {
    GLOBAL const PairRules* rules;
    /** The two points of each contact. */
    GLOBAL const real4* contacts;
    GLOBAL const real4* probes;
    GLOBAL const float* squaredDistances;
} PairTables;

typedef struct {
    int walkerCount, seed, stepLimit;
    GLOBAL Walker* walkers;
    /** The number of walkers that blocks have taken after their first. */
    GLOBAL int* counter;
} WalkerQueue;

typedef struct {
    /** Takes the second body's frame to the first's, with both origins at the centers of diffusion. */
    Affine map;
    real4 rotation;
} RelativePose;

/** The relative translation, and the modes of each body. */
typedef struct {
    real3 translation, first, second;
} ModeVector;

typedef struct {
    real4 noise[4];
    real squaredDistances[MAX_CONTACT_COUNT];
    int contact;
} WalkerScratch;

DEVICE real computeLength(real3 v) {
    return SQRT(dot(v, v));
}

DEVICE real4 multiplyQuaternions(real4 a, real4 b) {
    return appendW(getXyz(b) * a.w + getXyz(a) * b.w + cross(getXyz(a), getXyz(b)),
                   a.w * b.w - dot(getXyz(a), getXyz(b)));
}

DEVICE real4 createQuaternion(real3 angle) {
    const real length = computeLength(angle);
    const real square = length * length;
    // The fast sine has a large relative error near zero.
    const real factor = square < 0.01f ? 0.5f - square * (1 - square / 80) / 48 : SIN(length / 2) / length;
    return appendW(angle * factor, COS(length / 2));
}

DEVICE real3 rotateVector(real4 q, real3 v) {
    return v + cross(getXyz(q), cross(getXyz(q), v) + v * q.w) * (real)2;
}

DEVICE RelativePose createRelativePose(real3 position, real4 rotation) {
    const real4 q = rotation * (real)RSQRT(computeDot4(rotation, rotation));
    const RelativePose pose = {{make_real4(1 - 2 * (q.y * q.y + q.z * q.z), 2 * (q.x * q.y - q.z * q.w),
                                           2 * (q.x * q.z + q.y * q.w), position.x),
                                make_real4(2 * (q.x * q.y + q.z * q.w), 1 - 2 * (q.x * q.x + q.z * q.z),
                                           2 * (q.y * q.z - q.x * q.w), position.y),
                                make_real4(2 * (q.x * q.z - q.y * q.w), 2 * (q.y * q.z + q.x * q.w),
                                           1 - 2 * (q.x * q.x + q.y * q.y), position.z)},
                               q};
    return pose;
}

DEVICE real3 getContactVector(PairTables tables, Affine pose, int index) {
    return applyAffine(pose, getXyz(tables.contacts[2 * index + 1])) - getXyz(tables.contacts[2 * index]);
}

/** Find the contact whose distance is the reaction coordinate. */
DEVICE int selectContact(PairTables tables, Affine pose, LOCAL_ARG WalkerScratch* scratch) {
    const int count = tables.rules->contactCount;
    for (int i = LOCAL_ID; i < count; i += LANES) {
        const real3 separation = getContactVector(tables, pose, i);
        // This replaces NaN, so that every rank occurs.
        scratch->squaredDistances[i] = fmin(dot(separation, separation), (real)1e30f);
    }
    SYNC_LANES
    for (int i = LOCAL_ID; i < count; i += LANES) {
        const real value = scratch->squaredDistances[i];
        int rank = 1;
        for (int j = 0; j < count; j++)
            rank += scratch->squaredDistances[j] < value || (scratch->squaredDistances[j] == value && j < i)
                        ? 1
                        : 0;
        if (rank == tables.rules->minContactCount)
            scratch->contact = i;
    }
    SYNC_LANES
    return scratch->contact;
}

/** Compute the smallest gap of this lane's probes. */
DEVICE real computeLaneGap(PairTables tables, int owner, Affine toField) {
    const GapField field = tables.rules->gapFields[owner];
    const real limit = field.halfWidth;
    real minimum = 1e30f;
    for (int i = LOCAL_ID; i < field.probeCount; i += LANES) {
        const real3 point = applyAffine(toField, getXyz(tables.probes[field.firstProbe + i]));
        const real3 inside =
            make_real3(fmin(fmax(point.x, -limit), limit), fmin(fmax(point.y, -limit), limit),
                       fmin(fmax(point.z, -limit), limit));
        const real3 u = (inside + make_real3(limit, limit, limit)) * field.nodesPerNm;
        const int node =
            ((int)(u.x + 0.5f) * GAP_FIELD_SIZE + (int)(u.y + 0.5f)) * GAP_FIELD_SIZE + (int)(u.z + 0.5f);
        minimum = fmin(minimum,
                       tables.squaredDistances[field.firstNode + node] + dot(point - inside, point - inside));
    }
    return SQRT(minimum) - field.margin;
}

/** Compute the tensor of the relative translation that is independent of the bodies' modes. */
DEVICE Affine computeTranslationTensor(GLOBAL const PairRules* RESTRICT rules, Affine pose) {
    const real3 position = getTranslation(pose);
    const real square = dot(position, position);
    const real inverseOuter = RSQRT(fmax(square, rules->contactDistance * rules->contactDistance));
    const real oseen = rules->couplingStrength * inverseOuter;
    const real dipole = oseen * rules->squaredRadii * inverseOuter * inverseOuter / 3;
    const real difference = oseen - 3 * dipole;
    const real across = oseen + dipole + 2 * difference * (1 - square * inverseOuter * inverseOuter);
    const real3 axial = position * (difference * inverseOuter * inverseOuter);
    const Affine first = rules->bodies[0].translation, second = rules->bodies[1].translation;
    Affine tensor = {
        first.x + appendW(applyLinear(pose, applyLinear(second, getXyz(pose.x))) - axial * position.x, 0),
        first.y + appendW(applyLinear(pose, applyLinear(second, getXyz(pose.y))) - axial * position.y, 0),
        first.z + appendW(applyLinear(pose, applyLinear(second, getXyz(pose.z))) - axial * position.z, 0)};
    tensor.x.x -= across;
    tensor.y.y -= across;
    tensor.z.z -= across;
    return tensor;
}

/** Multiply a vector by the lower Cholesky factor of a tensor. */
DEVICE real3 applyCholeskyFactor(Affine tensor, real3 v) {
    const real3 first = getXyz(tensor.x) * (real)RSQRT(tensor.x.x);
    const real yy = tensor.y.y - first.y * first.y;
    const real inverseY = RSQRT(yy);
    const real zy = (tensor.y.z - first.y * first.z) * inverseY;
    return first * v.x + make_real3(0, yy * inverseY * v.y,
                                    zy * v.y + SQRT(tensor.z.z - first.z * first.z - zy * zy) * v.z);
}

/** Compute the velocity that a force on the second body and a torque in each body's frame cause. */
DEVICE ModeVector computeVelocity(GLOBAL const PairRules* RESTRICT rules, Affine pose, Affine tensor,
                                  real3 force, real3 firstTorque, real3 secondTorque, real* power) {
    const ModeVector velocity = {
        applyLinear(tensor, force),
        applyLinear(rules->bodies[0].rotation, firstTorque) -
            applyTransposed(rules->bodies[0].coupling, force),
        applyLinear(rules->bodies[1].rotation, secondTorque) +
            applyTransposed(rules->bodies[1].coupling, applyTransposed(pose, force))};
    *power = dot(velocity.translation, force) + dot(velocity.first, velocity.first) +
             dot(velocity.second, velocity.second);
    return velocity;
}

/** Displace a pose, and store the rotation of the first body in `turn`. */
DEVICE RelativePose displacePose(GLOBAL const PairRules* RESTRICT rules, RelativePose pose, ModeVector move,
                                 real scale, real4* turn) {
    const real3 shift = move.translation +
                        applyLinear(pose.map, applyLinear(rules->bodies[1].coupling, move.second)) -
                        applyLinear(rules->bodies[0].coupling, move.first);
    *turn = createQuaternion(applyLinear(rules->bodies[0].rotation, move.first) * scale);
    const real4 inverse = appendW(-getXyz(*turn), turn->w);
    const real4 second = createQuaternion(applyLinear(rules->bodies[1].rotation, move.second) * scale);
    return createRelativePose(rotateVector(inverse, getTranslation(pose.map) + shift * scale),
                              multiplyQuaternions(multiplyQuaternions(inverse, pose.rotation), second));
}

/** Choose the time step, and in y the diffusion coefficient of the reaction coordinate. */
DEVICE real2 chooseTimeStep(PairTables tables, Affine pose, int contact, real driftPower,
                            LOCAL_ARG LaneScratch* scratch) {
    GLOBAL const PairRules* rules = tables.rules;
    const real3 separation = getContactVector(tables, pose, contact);
    const real coordinate = computeLength(separation), distance = computeLength(getTranslation(pose));
    real gap = 0;
    if (distance < rules->gapCutoff) {
        gap = fmax(coordinate - rules->reactionDistance, rules->minReactionGap);
        if (gap > rules->minGap)
            gap = fmin(gap, fmax(rules->minGap, fmin(computeLaneGap(tables, 0, invertPose(pose)),
                                                     computeLaneGap(tables, 1, pose))));
    }
    gap = -findLaneMaximum(-gap, scratch);
    const real sphereGap = fmax(distance - rules->sphereRadius, (real)0);
    const real sphereStep = rules->sphereFactor * sphereGap * sphereGap,
               gapStep = rules->gapFactor * gap * gap;
    real diffusion = rules->meanTranslation;
    if (sphereStep <= gapStep) {
        const real3 direction = separation * (1 / fmax(coordinate, (real)1e-30f));
        computeVelocity(rules, pose, computeTranslationTensor(rules, pose), direction,
                        cross(direction, getXyz(tables.contacts[2 * contact])),
                        cross(getXyz(tables.contacts[2 * contact + 1]), applyTransposed(pose, direction)),
                        &diffusion);
    }
    return make_real2(1 / fmax(1 / fmax(sphereStep, gapStep), driftPower / rules->driftEnergy), diffusion);
}

KERNEL void BLOCKS_PER_UNIT(WALKER_BLOCKS)
    advanceWalkers(WalkerQueue queue, PairTables tables, PairTerms terms, TiledSites sites,
                   BodyPotentials potentials, FarFields fields) {
    LOCAL LaneScratch scratch;
    LOCAL WalkerScratch walkerScratch;
    GLOBAL const PairRules* rules = tables.rules;
    for (int index = GROUP_ID; index < queue.walkerCount;) {
        GLOBAL Walker* walker = &queue.walkers[index];
        RelativePose pose = createRelativePose(
            make_real3(walker->position[0], walker->position[1], walker->position[2]),
            make_real4(walker->rotation[0], walker->rotation[1], walker->rotation[2], walker->rotation[3]));
        int contact = selectContact(tables, pose.map, &walkerScratch);
        real coordinate = computeLength(getContactVector(tables, pose.map, contact));
        real power = walker->driftPower;
        float minCoordinate = walker->minCoordinate;
        int step = 0;
        bool isRunning = true;
        while (isRunning) {
            // The four streams of a step are consecutive.
            if (LOCAL_ID < 4) {
                const mixed3 noise = drawNormalNoise(queue.seed, 0, walker->id, walker->stepCount + step,
                                                     STREAM_WALKER_TRANSLATION + LOCAL_ID);
                walkerScratch.noise[LOCAL_ID] = make_real4(noise.x, noise.y, noise.z, 0);
            }
            SYNC_LANES
            const real2 choice = chooseTimeStep(tables, pose.map, contact, power, &scratch);
            const real timeStep = choice.x, amplitude = SQRT(2 * timeStep);
            const real4 bridgeNoise = walkerScratch.noise[3];
            const real spread =
                2 * choice.y * timeStep * (bridgeNoise.x * bridgeNoise.x + bridgeNoise.y * bridgeNoise.y);
            const Affine tensor = computeTranslationTensor(rules, pose.map);
            ModeVector move = {applyCholeskyFactor(tensor, getXyz(walkerScratch.noise[0])) * amplitude,
                               getXyz(walkerScratch.noise[1]) * amplitude,
                               getXyz(walkerScratch.noise[2]) * amplitude};

            real4 turn;
            const Affine middle = displacePose(rules, pose, move, 0.5f, &turn).map;
            const real3 arm = applyLinear(middle, getXyz(rules->bodies[1].center));
            const real3 origin = getTranslation(middle) + getXyz(rules->bodies[0].center) - arm;
            const Affine framePose = {appendW(getXyz(middle.x), origin.x),
                                      appendW(getXyz(middle.y), origin.y),
                                      appendW(getXyz(middle.z), origin.z)};
            const SiteSum wrench = computePairWrench(framePose, computeLength(origin) <= rules->gridCutoff,
                                                     terms, sites, potentials, fields, &scratch);
            const real3 torque = wrench.torque - cross(arm, wrench.force);
            const ModeVector drift =
                computeVelocity(rules, pose.map, tensor, rotateVector(turn, wrench.force),
                                -torque - cross(getTranslation(middle), wrench.force),
                                applyTransposed(middle, torque), &power);
            const real driftTime = timeStep * RSQRT(fmax(power * timeStep / MAX_DRIFT_ENERGY, (real)1));
            move.translation += drift.translation * driftTime;
            move.first += drift.first * driftTime;
            move.second += drift.second * driftTime;
            pose = displacePose(rules, pose, move, 1, &turn);

            const real start = coordinate;
            contact = selectContact(tables, pose.map, &walkerScratch);
            coordinate = computeLength(getContactVector(tables, pose.map, contact));
            const real change = coordinate - start;
            minCoordinate =
                fmin(minCoordinate, (float)((start + coordinate - SQRT(change * change + spread)) / 2));
            isRunning = ++step < queue.stepLimit && minCoordinate > rules->reactionDistance &&
                        computeLength(getTranslation(pose.map)) < rules->escapeRadius &&
                        coordinate > walker->lowerBound && coordinate <= walker->upperBound;
        }
        if (LOCAL_ID == 0) {
            walker->stepCount += step;
            walker->position[0] = pose.map.x.w;
            walker->position[1] = pose.map.y.w;
            walker->position[2] = pose.map.z.w;
            for (int i = 0; i < 4; i++)
                walker->rotation[i] = getComponent(pose.rotation, i);
            walker->driftPower = power;
            walker->coordinate = coordinate;
            walker->minCoordinate = minCoordinate;
            index = NUM_GROUPS + ATOMIC_INCREMENT(queue.counter);
        }
        index = readLaneInt(index, 0, &scratch);
    }
}
