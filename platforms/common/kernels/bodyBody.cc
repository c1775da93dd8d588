// The body-body term: the sites of one body in the potentials of the others.

/** A neighbor's potential that a cluster may touch. */
typedef struct {
    /** Takes the sites' body frame to the potential's cell coordinates. */
    Affine toCells;
    /** From the neighbor to the body, and in w the weight of the pair. */
    real4 separation;
    int body, potential;
} Partner;

/** Compose one row of the map from a's body frame, through the lab and b's body frame, to cell coordinates.
 */
DEVICE real4 composeRow(real4 toCell, Affine poseA, Affine poseB, real3 separation) {
    const real3 rowLab = applyLinear(poseB, getXyz(toCell));
    return appendW(applyTransposed(poseA, rowLab), toCell.w + dot(rowLab, separation));
}

typedef struct {
    int includeEnergy;
    /** The capacity of each neighbor list; with 0 there are no lists. */
    int capacity;
} BodyBodyLaunch;

typedef struct {
    int unitCount;
    /** (body, cluster, key, type). Their energies come first in EnergyOutput. */
    GLOBAL const int4* units;
} BodyBodyWork;

KERNEL void BLOCKS_PER_UNIT(BODY_BODY_BLOCKS)
    computeBodyBody(BodyBodyLaunch launch, BodyBodyWork work, TiledSites sites, BodyPotentials potentials,
                    KeyTable keys, PoseTable table, NeighborLists lists, GLOBAL const Box* box,
                    GLOBAL const real4* imageShifts, BodyExclusions exclusions, EnergyOutput energies) {
    LOCAL LaneScratch scratch;
    LOCAL Partner partners[LANES];
    for (int index = GROUP_ID; index < work.unitCount; index += NUM_GROUPS) {
        const int4 unit = work.units[index];
        const int a = unit.x;
        const real4 tile = loadTile(sites, unit.y);
        const bool isListed = launch.capacity > 0 && lists.counts[a] <= launch.capacity;
        const int firstBody = a - a % keys.bodiesPerReplica;
        const int start = !isListed && lists.onlyLaterBodies ? a - firstBody + 1 - HAS_IMAGES : 0;
        const int end = isListed ? lists.counts[a] : keys.bodiesPerReplica;
        mm_long unitEnergy = 0;
        const int imageCount = COUNT_IMAGES(box->imageCounts.x);

        for (int first = start * imageCount; first < end * imageCount; first += LANES) {
            // Each lane tests the entire cluster against one image of one candidate.
            bool isPartner = false;
            if (first + LOCAL_ID < end * imageCount) {
                const int candidate = (first + LOCAL_ID) / imageCount,
                          image = (first + LOCAL_ID) % imageCount;
                const int b =
                    isListed ? lists.bodies[(size_t)a * launch.capacity + candidate] : firstBody + candidate;
                const Affine poseA = table.poses[a];
                const real4 cluster = sites.clusters[unit.y];
                const real4 other = table.centers[b];
                const real3 separation = ADD_IMAGE_SHIFT(
                    wrapIntoCell(box->cells[0], getTranslation(poseA) - getXyz(other)), imageShifts, image);
                const real3 gap = separation + applyLinear(poseA, getXyz(cluster));
                const int2 entry = keys.entries[keys.bodyTypes[b] * keys.keyCount + unit.z];
                const bool hasReverse =
                    (keys.entries[unit.w * keys.keyCount + unit.z].y & KEY_HAS_POTENTIAL) &&
                    (entry.y & KEY_HAS_SITES);
                if (entry.x >= 0 && (a != b || image > 0) &&
                    !(hasReverse && (entry.y & KEY_IS_ONE_WAY) && b < a) &&
                    dot(gap, gap) <= (cluster.w + other.w) * (cluster.w + other.w)) {
                    GLOBAL const Potential* potential = &potentials.headers[entry.x];
                    const Affine poseB = table.poses[b];
                    Partner partner;
                    partner.toCells.x = composeRow(potential->toCells.x, poseA, poseB, separation);
                    partner.toCells.y = composeRow(potential->toCells.y, poseA, poseB, separation);
                    partner.toCells.z = composeRow(potential->toCells.z, poseA, poseB, separation);
                    // A body meets each of its own images from both sides, also under the OneWay rule.
                    const int halvingRules = KEY_IS_SYMMETRIC | (HAS_IMAGES && a == b ? KEY_IS_ONE_WAY : 0);
                    partner.separation =
                        appendW(separation, hasReverse && (entry.y & halvingRules) ? 0.5f : 1);
                    partner.body = b;
                    partner.potential = entry.x;
                    partners[LOCAL_ID] = partner;
                    isPartner = mayTouch(potential->cells, potential->clearance, potentials.clearances,
                                         applyAffine(partner.toCells, getXyz(cluster)), cluster.w) &&
                                (image > 0 || !containsInRow(exclusions.rows, a, b));
                }
            }
            unsigned int partnerBits = collectVotes(isPartner, &scratch);
            SYNC_LANES

            for (; partnerBits != 0; partnerBits &= partnerBits - 1) {
                LOCAL_ARG const Partner* partner = &partners[findLowestBit(partnerBits)];
                GLOBAL const Potential* potential = &potentials.headers[partner->potential];
                const Affine toCells = partner->toCells;
                const unsigned int tileBits =
                    collectVotes(mayTouch(potential->cells, potential->clearance, potentials.clearances,
                                          applyAffine(toCells, getXyz(tile)), tile.w),
                                 &scratch);
                if (tileBits != 0) {
                    const SiteSum sum =
                        sampleTiles(tileBits, getLaneSites(sites, unit.y), toCells, potential, potentials);
                    const real4 separation = partner->separation;
                    const real scale = energies.globals[unit.z];
                    const real3 force =
                        applyLinear(table.poses[a], sumLanes3(sum.force, &scratch) * (separation.w * scale));
                    const real3 torque =
                        applyLinear(table.poses[a], sumLanes3(sum.torque, &scratch) * (separation.w * scale));
                    const real energy =
                        launch.includeEnergy ? sumLanes(sum.energy, &scratch) * separation.w : 0;
                    unitEnergy += realToFixedPoint(energy);
                    const bool isReaction = LOCAL_ID >= WRENCH_WORDS;
                    if (LOCAL_ID < 2 * WRENCH_WORDS)
                        addWrenchTogether(table.wrenches, isReaction ? partner->body : a,
                                          isReaction ? -force : force,
                                          isReaction ? -torque - cross(getXyz(separation), force) : torque,
                                          energy * scale / 2);
                }
            }
            SYNC_LANES
        }
        if (launch.includeEnergy && LOCAL_ID == 0)
            energies.values[index] = fromFixedPoint(unitEnergy);
    }
}
