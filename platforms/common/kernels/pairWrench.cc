// The wrench between the two bodies of an association rate. All lanes of a block evaluate one pair.

typedef struct {
    int unitCount;
    /** The body whose far sites sample the other's far field, or -1. */
    int farSiteOwner;
    /** (the body with the sites, cluster, key, potential) */
    GLOBAL const int4* units;
    /** The weight of each unit, and then that of the far field, in 1/kT. */
    GLOBAL const real* weights;
} PairTerms;

/** Add a sum over one body's sites, which is in that body's frame, to the wrench on the second body. */
DEVICE void addToSecondBody(SiteSum sum, real weight, int owner, Affine pose, SiteSum* total) {
    if (owner == 1) {
        total->force += applyLinear(pose, sum.force) * weight;
        total->torque += applyLinear(pose, sum.torque) * weight;
    } else {
        total->force -= sum.force * weight;
        total->torque -= (sum.torque - cross(getTranslation(pose), sum.force)) * weight;
    }
}

DEVICE Affine invertPose(Affine a) {
    const real3 translation = -applyTransposed(a, getTranslation(a));
    const Affine inverse = {make_real4(a.x.x, a.y.x, a.z.x, translation.x),
                            make_real4(a.x.y, a.y.y, a.z.y, translation.y),
                            make_real4(a.x.z, a.y.z, a.z.z, translation.z)};
    return inverse;
}

/** Compose a row of an affine map with the map that is applied before it. */
DEVICE real4 composeWithPose(real4 row, Affine pose) {
    return appendW(applyTransposed(pose, getXyz(row)), applyRow(row, getTranslation(pose)));
}

/** Sum this lane's share of one body's far sites in the far field of the other. */
DEVICE SiteSum sumFarSites(FarFields fields, int owner, Affine toSources) {
    GLOBAL const FarFieldType* sourceType = &fields.types[1 - owner];
    const int4 range = fields.types[owner].range;
    const real cutoff = fmax(sourceType->constants.z, fields.types[owner].constants.z);
    SiteSum sum = {getZeroVector(), getZeroVector(), 0};
    for (int index = LOCAL_ID; index < range.y; index += LANES) {
        const real4 site = fields.sites[range.x + index];
        const real4 sample = sampleFarField(fields, sourceType, cutoff, applyAffine(toSources, getXyz(site)));
        const real3 gradient = applyTransposed(toSources, getXyz(sample)) * site.w;
        sum.force -= gradient;
        sum.torque -= cross(getXyz(site), gradient);
    }
    return sum;
}

/**
 * Compute the force on the second body and the torque about its origin, in kT and in the first body's frame.
 *
 * @param pose  takes the second body's frame to the first's
 */
DEVICE SiteSum computePairWrench(Affine pose, bool areGridsInRange, PairTerms terms, TiledSites sites,
                                 BodyPotentials potentials, FarFields fields,
                                 LOCAL_ARG LaneScratch* scratch) {
    const Affine inverse = invertPose(pose);
    SiteSum total = {getZeroVector(), getZeroVector(), 0};
    for (int index = 0; index < (areGridsInRange ? terms.unitCount : 0); index++) {
        const int4 unit = terms.units[index];
        GLOBAL const Potential* potential = &potentials.headers[unit.w];
        const Affine toPotential = unit.x == 1 ? pose : inverse;
        const Affine toCells = {composeWithPose(potential->toCells.x, toPotential),
                                composeWithPose(potential->toCells.y, toPotential),
                                composeWithPose(potential->toCells.z, toPotential)};
        const real4 tile = loadTile(sites, unit.y);
        const unsigned int tileBits =
            collectVotes(mayTouch(potential->cells, potential->clearance, potentials.clearances,
                                  applyAffine(toCells, getXyz(tile)), tile.w),
                         scratch);
        if (tileBits != 0)
            addToSecondBody(
                sampleTiles(tileBits, getLaneSites(sites, unit.y), toCells, potential, potentials),
                terms.weights[index], unit.x, pose, &total);
    }
    if (terms.farSiteOwner >= 0)
        addToSecondBody(sumFarSites(fields, terms.farSiteOwner, terms.farSiteOwner == 1 ? pose : inverse),
                        terms.weights[terms.unitCount], terms.farSiteOwner, pose, &total);
    total.force = sumLanes3(total.force, scratch);
    total.torque = sumLanes3(total.torque, scratch);
    return total;
}
