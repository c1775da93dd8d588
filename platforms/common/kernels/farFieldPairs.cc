// The far-field term between bodies.
//
// Each body sums the whole wrench on itself, so a pair is evaluated twice and no reaction is added. A work
// unit is one body and one share of its partners. The lanes search together and queue the partners that
// they find, and then LANES_PER_PARTNER lanes divide the far sites of each.

#define LANES_PER_PARTNER 4

typedef struct {
    int includeEnergy, firstHead;
} FarFieldLaunch;

typedef struct {
    int unitCount, unitsPerBody;
    /** The index of the first unit's energy in EnergyOutput. */
    int firstEnergy;
} FarFieldWork;

/** The partners that wait for evaluation, with the vector from the unit's body to each. */
typedef struct {
    real4 offsets[2 * LANES];
    int bodies[2 * LANES];
} PartnerQueue;

/** What one lane has summed. Partners come in no fixed order, so the sums are in fixed point. */
typedef struct {
    mm_long words[WRENCH_WORDS];
    /** Before the scale of the key. */
    mm_long energy;
} FarFieldSum;

/** Get the weight of a pair with at least one far field, over both directions. */
DEVICE real getFarFieldWeight(KeyTable keys, FarFields fields, int typeA, int typeB) {
    const bool isSourceA = fields.types[typeA].constants.z > 0,
               isSourceB = fields.types[typeB].constants.z > 0;
    const int flags = keys.entries[(isSourceB ? typeB : typeA) * keys.keyCount + fields.key].y;
    const int otherFlags = keys.entries[(isSourceB ? typeA : typeB) * keys.keyCount + fields.key].y;
    if (isSourceA && isSourceB)
        return flags & KEY_IS_SYMMETRIC ? 1 : 2;
    return (flags & KEY_IS_SYMMETRIC) && (flags & KEY_HAS_SITES) && (otherFlags & KEY_HAS_POTENTIAL) ? 0.5f
                                                                                                     : 1;
}

DEVICE void addQueuedPartners(LOCAL_ARG const PartnerQueue* queue, int first, int count, int a, KeyTable keys,
                              FarFields fields, PoseTable table, real scale, FarFieldSum* sum) {
    const Affine poseA = table.poses[a];
    GLOBAL const FarFieldType* typeA = &fields.types[keys.bodyTypes[a]];
    for (int entry = first + LOCAL_ID / LANES_PER_PARTNER; entry < first + count;
         entry += LANES / LANES_PER_PARTNER) {
        const int b = queue->bodies[entry];
        const Affine poseB = table.poses[b];
        GLOBAL const FarFieldType* typeB = &fields.types[keys.bodyTypes[b]];
        const real cutoff = fmax(typeA->constants.z, typeB->constants.z);
        const real weight = getFarFieldWeight(keys, fields, keys.bodyTypes[a], keys.bodyTypes[b]);
        SiteSum pair = {getZeroVector(), getZeroVector(), 0};
        for (int index = LOCAL_ID % LANES_PER_PARTNER; index < typeB->range.y; index += LANES_PER_PARTNER) {
            const real4 site = fields.sites[typeB->range.x + index];
            const real3 point =
                applyTransposed(poseA, getXyz(queue->offsets[entry]) + applyLinear(poseB, getXyz(site)));
            const real4 sample = sampleFarField(fields, typeA, cutoff, point) * (weight * site.w);
            pair.force += getXyz(sample);
            pair.torque += cross(point, getXyz(sample));
            pair.energy += sample.w / 2;
        }
        const real3 force = applyLinear(poseA, pair.force * scale);
        const real3 torque = applyLinear(poseA, pair.torque * scale);
        UNROLL
        for (int word = 0; word < WRENCH_WORDS; word++)
            sum->words[word] += realToFixedPoint(getWrenchWord(word, force, torque, pair.energy * scale));
        sum->energy += realToFixedPoint(pair.energy);
    }
}

KERNEL void computeFarFields(FarFieldLaunch launch, FarFieldWork work, FarFields fields, KeyTable keys,
                             PoseTable table, BinTable binTable, OversizedBodies oversized,
                             BodyExclusions exclusions, GLOBAL const real4* radii, EnergyOutput energies) {
    LOCAL LaneScratch scratch;
    LOCAL PartnerQueue queue;
    GLOBAL const Box* box = binTable.box;
    for (int unit = GROUP_ID; unit < work.unitCount; unit += NUM_GROUPS) {
        const int a = unit / work.unitsPerBody;
        const real3 center = getXyz(table.centers[a]);
        const real4 constantsA = fields.types[keys.bodyTypes[a]].constants;
        const real scale = energies.globals[fields.key];
        FarFieldSum sum = {0};
        int count = 0;
        BodySearch search =
            startSearch(binTable, &box->forFarFields, launch.firstHead, oversized, center,
                        make_int2(a - a % keys.bodiesPerReplica, keys.bodiesPerReplica), radii[a].z != 0);
        while (constantsA.w >= 0 && collectVotes(hasCandidates(search), &scratch) != 0) {
            const int b = max(search.body, 0);
            const real4 constantsB = fields.types[keys.bodyTypes[b]].constants;
            const real cutoff = fmax(constantsA.z, constantsB.z);
            const real range = cutoff + constantsA.w + constantsB.w;
            const real3 nearest = wrapIntoCell(box->cells[0], center - getXyz(table.centers[b]));
            const bool isCandidate = search.body >= 0 && cutoff > 0 && constantsB.w >= 0;
            for (int image = 0; image < box->imageCounts.z; image++) {
                const real3 separation = nearest + getXyz(binTable.imageShifts[image]);
                const bool isPartner = isCandidate &&
                                       (b + image) % work.unitsPerBody == unit % work.unitsPerBody &&
                                       dot(separation, separation) < range * range &&
                                       (image > 0 || (a != b && !containsInRow(exclusions.rows, a, b)));
                const unsigned int bits = collectVotes(isPartner, &scratch);
                if (isPartner) {
                    const int entry = count + countBits(bits & ((1u << LOCAL_ID) - 1));
                    queue.offsets[entry] = appendW(-separation, 0);
                    queue.bodies[entry] = b;
                }
                count += countBits(bits);
                SYNC_LANES
                if (count >= LANES) {
                    count -= LANES;
                    addQueuedPartners(&queue, count, LANES, a, keys, fields, table, scale, &sum);
                }
                SYNC_LANES
            }
            advanceSearch(binTable, &search);
        }
        addQueuedPartners(&queue, 0, count, a, keys, fields, table, scale, &sum);
        SYNC_LANES
        const mm_long total = sumEachOfEight(sum.words, &scratch);
        if (LOCAL_ID < WRENCH_WORDS)
            addWrenchWord(table.wrenches, a, LOCAL_ID, total);
        if (launch.includeEnergy) {
            mm_long words[WRENCH_WORDS] = {sum.energy};
            const mm_long energy = sumEachOfEight(words, &scratch);
            if (LOCAL_ID == 0)
                energies.values[work.firstEnergy + unit] = fromFixedPoint(energy);
        }
    }
}
