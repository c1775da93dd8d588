// The body-fixed term: the sites of a body in potentials at rest in the lab frame.

DEVICE bool isBetweenFaces(real4 dual, real3 center, real radius) {
    return fabs(dot(getXyz(dual), center)) + radius * SQRT(dot(getXyz(dual), getXyz(dual))) < 0.499f;
}

typedef struct {
    int includeEnergy, firstUnit, endUnit;
} BodyFixedLaunch;

typedef struct {
    /** The index of the first unit's energy in EnergyOutput. */
    int firstEnergy;
    /** (body, cluster, key, field). */
    GLOBAL const int4* units;
} BodyFixedWork;

KERNEL void computeBodyFixed(BodyFixedLaunch launch, BodyFixedWork work, TiledSites sites, Fields fields,
                             PoseTable table, GLOBAL const Box* box, EnergyOutput energies) {
    LOCAL LaneScratch scratch;
    for (int index = launch.firstUnit + GROUP_ID; index < launch.endUnit; index += NUM_GROUPS) {
        const int4 unit = work.units[index];
        const Affine pose = table.poses[unit.x];
        const real4 tile = loadTile(sites, unit.y);
        GLOBAL const real4* laneSites = getLaneSites(sites, unit.y);
        GLOBAL const Field* field = &fields.headers[unit.w];
        GLOBAL const Cell* cell = &box->cells[field->potential.traits.y];
        const real3 position = wrapIntoCell(*cell, getTranslation(pose) - getXyz(field->center));

        // A tile that crosses a face of the periodic cell is wrapped site by site, and never culled.
        const real3 center = position + applyLinear(pose, getXyz(tile));
        const bool isInsideCell = isBetweenFaces(cell->duals.x, center, tile.w) &&
                                  isBetweenFaces(cell->duals.y, center, tile.w) &&
                                  isBetweenFaces(cell->duals.z, center, tile.w);
        const unsigned int crossingBits = collectVotes(!isInsideCell, &scratch);
        const bool isNeeded =
            isInsideCell && field->potential.traits.z
                ? mayTouch(field->potential.cells, field->potential.clearance, fields.clearances,
                           applyAffine(field->potential.toCells, center), tile.w)
                : tile.w >= 0;
        SiteSum sum = {getZeroVector(), getZeroVector(), 0};
        for (unsigned int bits = collectVotes(isNeeded, &scratch); bits != 0; bits &= bits - 1) {
            const real4 site = laneSites[findLowestBit(bits) * LANES];
            const real3 arm = applyLinear(pose, getXyz(site));
            real3 offset = position + arm;
            if (crossingBits >> findLowestBit(bits) & 1)
                offset = wrapIntoCell(*cell, offset);
            const real4 sample =
                sampleField(field, fields.values, computeFieldCoordinates(field, offset)) * site.w;
            sum.force -= getXyz(sample);
            sum.torque -= cross(arm, getXyz(sample));
            sum.energy += sample.w;
        }
        const real scale = energies.globals[unit.z];
        const real3 force = sumLanes3(sum.force, &scratch) * scale,
                    torque = sumLanes3(sum.torque, &scratch) * scale;
        const real energy = launch.includeEnergy ? sumLanes(sum.energy, &scratch) : 0;
        if (LOCAL_ID < WRENCH_WORDS)
            addWrenchTogether(table.wrenches, unit.x, force, torque, energy * scale);
        if (launch.includeEnergy && LOCAL_ID == 0)
            energies.values[work.firstEnergy + index] = energy;
    }
}
