// Point particles in potentials: the particle-body and particle-fixed terms.
//
// Each set is padded to a multiple of LANES probes, so the lanes of a block share a set.

/** One particle of one set. */
typedef struct {
    real weight;
    /** Negative for padding. */
    int slot;
    /** How many earlier sets have the same particle. */
    int rank;
    /** The index of the probe in the order of the sets, which sorting does not change. */
    int id;
} Probe;

typedef struct {
    int key;
    /** Negative if the energy is the sampled value itself. */
    int expression;
    /** Parameter j of a probe is at parameterOffset + id + j * size. */
    int parameterOffset, size;
    /** Its buckets for sorting, replica by replica, and how many bits of a Morton code they drop. */
    int firstBucket, droppedBits;
} Set;

typedef struct {
    int count;
    GLOBAL const Probe* probes;
    /** The set of each group of LANES probes. */
    GLOBAL const int* groupSets;
    GLOBAL const Set* sets;
    /** The replica of each probe, by id. */
    GLOBAL const int* replicas;
} Probes;

#ifdef HAS_REPLICAS
#define GET_REPLICA(table, probe) (table).replicas[(probe).id]
#else
#define GET_REPLICA(table, probe) 0
#endif

/** The terms of one probe. Bodies are visited in no fixed order, so the sums are in fixed point. */
typedef struct {
    mm_long x, y, z, energy, derivatives[DERIVATIVE_COUNT + 1];
    real size;
} ProbeSum;

/** What an expression may use. `globals` starts with the scale of each key. */
typedef struct {
    GLOBAL const real *own, *globals;
    int expression, stride;
    real weight, scale;
} ProbeEnergy;

/** Add a sample, with its gradient in the lab frame. Return the gradient of the energy, and in w the energy.
 */
DEVICE real4 addProbeTerm(ProbeSum* sum, ProbeEnergy function, real4 sample) {
    const real value = sample.w;
    real energy = value, slope = 1;
#ifdef HAS_EXPRESSIONS
    real derivatives[DERIVATIVE_COUNT + 1] = {0};
    switch (function.expression) { EXPRESSION_CASES }
    for (int i = 0; i < DERIVATIVE_COUNT; i++)
        sum->derivatives[i] += realToFixedPoint(derivatives[i] * function.weight * function.scale);
#endif
    energy *= function.weight;
    const real3 gradient = getXyz(sample) * (slope * function.weight * function.scale);
    sum->x -= realToFixedPoint(gradient.x);
    sum->y -= realToFixedPoint(gradient.y);
    sum->z -= realToFixedPoint(gradient.z);
    sum->energy += realToFixedPoint(energy);
    sum->size += computeL1Norm(gradient) + fabs(energy);
    return appendW(gradient, energy * function.scale);
}

typedef struct {
    /** A row for each probe: the bodies that it does not interact with. */
    GLOBAL const int* rows;
} ProbeExclusions;

/** What a probe needs to find and sample the potentials of bodies. */
typedef struct {
    BodyPotentials potentials;
    FarFields farFields;
    KeyTable keys;
    PoseTable table;
    BinTable bins;
    OversizedBodies oversized;
    ProbeExclusions exclusions;
} BodySources;

#ifdef PARTICLES_FEEL_BODIES

/** The results of findPotential() other than an index. */
#define NO_POTENTIAL (-1)
#define FAR_FIELD_ONLY (-2)

/** Get the distance from a body's position at which its far field ends for a key, or -1. */
DEVICE real getProbedFarFieldRadius(int body, int key, BodySources sources) {
    return HAS_FAR_FIELDS && key == sources.farFields.key
               ? getFarFieldRadius(&sources.farFields.types[sources.keys.bodyTypes[body]])
               : -1;
}

/** Return the index of the body's potential for a key if a sphere may touch that or its far field. */
DEVICE int findPotential(int body, int key, ProbeEnergy function, real4 sphere, BodySources sources) {
    const real farRadius = getProbedFarFieldRadius(body, key, sources);
    const int grid = sources.keys.entries[sources.keys.bodyTypes[body] * sources.keys.keyCount + key].x;
    const int found = grid < 0 && farRadius >= 0 ? FAR_FIELD_ONLY : grid;
    const real4 center = sources.table.centers[body];
    const Affine pose = sources.table.poses[body];
    const real cutoff = (farRadius >= 0 ? fmax(center.w, farRadius) : center.w) + sphere.w;
    // In a box this narrow, parts of the sphere may have another nearest image than its center has.
    if (found == NO_POTENTIAL || cutoff > sources.bins.box->limits.x)
        return found;
    const real3 arm = wrapIntoCell(sources.bins.box->cells[0], getXyz(sphere) - getXyz(center));
    if (dot(arm, arm) > cutoff * cutoff)
        return NO_POTENTIAL;
    if (farRadius >= 0)
        return found;
    GLOBAL const Potential* potential = &sources.potentials.headers[found];
    const real3 u = applyAffine(potential->toCells, applyTransposed(pose, arm));
    const int4 map = function.expression < 0 ? potential->clearance : make_int4(0, 0, 0, 0);
    return mayTouch(potential->cells, map, sources.potentials.clearances, u, sphere.w) ? found : NO_POTENTIAL;
}

/** One image of a body, and what findPotential() returned for it. */
typedef struct {
    int body, image, key, potential;
} SampledBody;

/** Sample one body in the `active` lanes, and add the reaction to its wrench. */
DEVICE void sampleBody(SampledBody sampled, bool active, int id, real3 position, ProbeEnergy function,
                       ProbeSum* sum, BodySources sources, LOCAL_ARG LaneScratch* scratch) {
    const int body = sampled.body;
    const Affine pose = sources.table.poses[body];
    const real3 arm =
        ADD_IMAGE_SHIFT(wrapIntoCell(sources.bins.box->cells[0], position - getTranslation(pose)),
                        sources.bins.imageShifts, sampled.image);
    const real3 point = applyTransposed(pose, arm);
    const real farRadius = getProbedFarFieldRadius(body, sampled.key, sources);
    const bool isInFarField = farRadius >= 0 && dot(arm, arm) <= farRadius * farRadius;
    const bool hasGrid = !HAS_FAR_FIELDS || sampled.potential >= 0;
    GLOBAL const Potential* potential = &sources.potentials.headers[hasGrid ? sampled.potential : 0];
    const real3 u = applyAffine(potential->toCells, point);
    const bool isInGrid = active && hasGrid && isInside(potential->cells, u) &&
                          (function.expression < 0 || isInFarField
                               ? getClearance(potential->clearance, sources.potentials.clearances, u) == 0
                               : isInterior(potential->cells, make_real3(1, 1, 1), u, IS_CUBIC(*potential)));
    real4 term = make_real4(0, 0, 0, 0);
    if ((isInGrid || (active && isInFarField)) &&
        (sampled.image > 0 || !containsInRow(sources.exclusions.rows, id, body))) {
        if (isInGrid) {
            const real4 sample =
                sampleInside(sources.potentials.values, potential->layout, u, PACKED, IS_CUBIC(*potential));
            term = appendW(applyTransposed(potential->toCells, getXyz(sample)), sample.w);
        }
        if (isInFarField) {
            GLOBAL const FarFieldType* type = &sources.farFields.types[sources.keys.bodyTypes[body]];
            term += sampleFarField(sources.farFields, type, type->constants.z, point);
        }
        term = addProbeTerm(sum, function, appendW(applyLinear(pose, getXyz(term)), term.w));
    }
    if (collectVotes(computeL1Norm(getXyz(term)) + fabs(term.w) != 0, scratch) != 0) {
        mm_long words[WRENCH_WORDS];
        UNROLL
        for (int word = 0; word < WRENCH_WORDS; word++)
            words[word] =
                realToFixedPoint(getWrenchWord(word, getXyz(term), cross(arm, getXyz(term)), term.w));
        const mm_long total = sumEachOfEight(words, scratch);
        if (LOCAL_ID < WRENCH_WORDS)
            addWrenchWord(sources.table.wrenches, body, LOCAL_ID, total);
    }
}

/**
 * The lanes process their probes in groups that lie close together: usually one, since the probes
 * are sorted. All lanes search for the bodies near a group, and then the group samples each.
 */
DEVICE void sampleBodies(bool active, int id, int replica, int key, real3 position, ProbeEnergy function,
                         ProbeSum* sum, int firstHead, BodySources sources, LOCAL_ARG LaneScratch* scratch) {
    for (unsigned int pendingBits = collectVotes(active, scratch); pendingBits != 0;) {
        const int lane = findLowestBit(pendingBits);
        const real3 leader =
            make_real3(readLane(position.x, lane, scratch), readLane(position.y, lane, scratch),
                       readLane(position.z, lane, scratch));
        real3 offset = wrapIntoCell(sources.bins.box->cells[0], position - leader);
        const int leaderReplica = readLaneInt(replica, lane, scratch);
        const int firstBody = leaderReplica * sources.keys.bodiesPerReplica;
        const bool isInGroup =
            LOCAL_ID == lane || ((pendingBits >> LOCAL_ID & 1) && replica == leaderReplica &&
                                 dot(offset, offset) <= sources.bins.box->limits.y);
        const unsigned int groupBits = collectVotes(isInGroup, scratch);
        pendingBits &= ~groupBits;
        offset = isInGroup ? offset : getZeroVector();
        const real3 centroid = sumLanes3(offset, scratch) * (1 / (real)countBits(groupBits));
        const real4 sphere = appendW(
            leader + centroid,
            SQRT(findLaneMaximum(isInGroup ? dot(offset - centroid, offset - centroid) : 0, scratch)));

        BodySearch search =
            startSearch(sources.bins, &sources.bins.box->forParticles, firstHead, sources.oversized, leader,
                        make_int2(firstBody, sources.keys.bodiesPerReplica), false);
        while (collectVotes(hasCandidates(search), scratch) != 0) {
            const int found =
                search.body >= 0 ? findPotential(search.body, key, function, sphere, sources) : NO_POTENTIAL;
            for (unsigned int bits = collectVotes(found != NO_POTENTIAL, scratch); bits != 0;
                 bits &= bits - 1) {
                const int body = readLaneInt(search.body, findLowestBit(bits), scratch);
                const int potential = readLaneInt(found, findLowestBit(bits), scratch);
                for (int image = 0; image < COUNT_IMAGES(sources.bins.box->imageCounts.y); image++) {
                    const SampledBody sampled = {body, image, key, potential};
                    sampleBody(sampled, isInGroup, id, position, function, sum, sources, scratch);
                }
            }
            advanceSearch(sources.bins, &search);
        }
    }
}

#endif

typedef struct {
    int includeEnergy, reportsOverflow;
    /** One of the OUTPUT_ constants. */
    int output;
    int firstHead;
    GLOBAL const real4* posq;
} ParticleLaunch;

typedef struct {
    /** The index of the first probe's energy in EnergyOutput. The derivatives of expressions follow. */
    int firstEnergy;
    GLOBAL const real* parameters;
    /** A row for each key: the fields that act on particles. */
    GLOBAL const int* fieldLists;
    /** By rank and slot, unless the output is OUTPUT_TO_CONTEXT. */
    GLOBAL real4* forces;
} ParticleWork;

KERNEL void PARTICLE_BOUNDS computeParticles(ParticleLaunch launch, ParticleWork work, Probes probes,
                                             Fields fields, BodySources sources, ForceBuffer contextForces,
                                             EnergyOutput energies, GLOBAL EvaluatorStatus* status) {
    GLOBAL const Box* box = sources.bins.box;
    LOCAL LaneScratch scratch;
    for (int group = GLOBAL_ID / LANES; group < probes.count / LANES; group += GLOBAL_SIZE / LANES) {
        const int index = group * LANES + LOCAL_ID % LANES;
        Probe probe = probes.probes[index];
        if (launch.output == OUTPUT_BY_PROBE && probe.slot >= 0)
            probe.slot = index;
        const Set set = probes.sets[probes.groupSets[group]];
        const real3 position = probe.slot >= 0 ? getXyz(launch.posq[probe.slot]) : getZeroVector();
        const bool active = probe.slot >= 0 && isFinite3(position);
        const ProbeEnergy function = {work.parameters + (set.parameterOffset + probe.id),
                                      energies.globals,
                                      set.expression,
                                      set.size,
                                      probe.weight,
                                      energies.globals[set.key]};
        ProbeSum sum = {0};

        for (int entry = work.fieldLists[set.key]; active && entry < work.fieldLists[set.key + 1]; entry++) {
            GLOBAL const Field* field = &fields.headers[work.fieldLists[entry]];
            const real3 u = computeFieldCoordinates(
                field, wrapIntoCell(box->cells[field->potential.traits.y], position - getXyz(field->center)));
            if (function.expression < 0 ||
                isInterior(field->potential.cells, getXyz(field->zeroEdges), u, IS_CUBIC(field->potential)))
                addProbeTerm(&sum, function, sampleField(field, fields.values, u));
        }
#ifdef PARTICLES_FEEL_BODIES
        sampleBodies(active, probe.id, GET_REPLICA(probes, probe), set.key, position, function, &sum,
                     launch.firstHead, sources, &scratch);
#endif

        const bool isValid = active && sum.size < FORCE_LIMIT;
        if (probe.slot >= 0) {
            if (launch.output != OUTPUT_TO_CONTEXT)
                work.forces[probe.rank * contextForces.paddedSize + probe.slot] =
                    make_real4(fromFixedPoint(isValid ? sum.x : OVERFLOW_SENTINEL), fromFixedPoint(sum.y),
                               fromFixedPoint(sum.z), 0);
            else if (!isValid)
                contextForces.values[probe.slot] = OVERFLOW_SENTINEL;
            else if (sum.size != 0)
                addForce(contextForces, probe.slot, sum.x, sum.y, sum.z);
            if (!isValid && launch.reportsOverflow)
                ATOMIC_MIN(&status->overflowProbe, probe.id);
        }
        for (int i = 0; launch.includeEnergy && i <= DERIVATIVE_COUNT; i++)
            energies.values[work.firstEnergy + i * probes.count + probe.id] =
                fromFixedPoint(i == 0 ? sum.energy : sum.derivatives[i - 1]);
    }
}
