// What the terms share: sites in tiles, and the tables by type and key.
//
// A work unit is one cluster of one body's sites, and one block processes it. Its lanes first test one tile
// each against a potential, and then sample one site each from every remaining tile.

/** Spheres have their radius in w, and sites their weight. */
typedef struct {
    int tilesPerCluster;
    GLOBAL const real4 *clusters, *tiles, *sites;
} TiledSites;

typedef struct {
    int bodiesPerReplica, keyCount;
    GLOBAL const int* bodyTypes;
    /** For each type and key: the index of the potential or -1, and the KEY_ flags. */
    GLOBAL const int2* entries;
} KeyTable;

typedef struct {
    /** A row for each body: the bodies whose nearest images it does not interact with. */
    GLOBAL const int* rows;
} BodyExclusions;

typedef struct {
    /** The scale of each key, followed by the global parameters. */
    GLOBAL const real* globals;
    /** The energy of each work unit and probe, before it is scaled. */
    GLOBAL real* values;
} EnergyOutput;

/** Force, torque and energy, summed over one lane's sites. */
typedef struct {
    real3 force, torque;
    real energy;
} SiteSum;

DEVICE real4 loadTile(TiledSites sites, int cluster) {
    return LOCAL_ID < sites.tilesPerCluster ? sites.tiles[cluster * sites.tilesPerCluster + LOCAL_ID]
                                            : make_real4(0, 0, 0, -1);
}

/** Get this lane's site in the first tile of a cluster. Those in later tiles follow at a stride of LANES. */
DEVICE GLOBAL const real4* getLaneSites(TiledSites sites, int cluster) {
    return &sites.sites[cluster * sites.tilesPerCluster * LANES + LOCAL_ID];
}

/** Sample the tiles whose bits are set. The sums are in the sites' body frame. */
DEVICE SiteSum sampleTiles(unsigned int bits, GLOBAL const real4* RESTRICT laneSites, Affine toCells,
                           GLOBAL const Potential* RESTRICT potential, BodyPotentials potentials) {
    const real4 cells = potential->cells;
    const int4 layout = potential->layout;
    const bool isCubic = IS_CUBIC(*potential);
    SiteSum sum = {getZeroVector(), getZeroVector(), 0};
    while (bits != 0) {
        // Several tiles are processed without branches, so that their loads overlap.
        real4 batch[TILE_BATCH];
        UNROLL
        for (int i = 0; i < TILE_BATCH; i++) {
            batch[i] = bits != 0 ? laneSites[findLowestBit(bits) * LANES] : make_real4(0, 0, 0, 0);
            bits &= bits - 1;
        }
        UNROLL
        for (int i = 0; i < TILE_BATCH; i++) {
            const real3 u = applyAffine(toCells, getXyz(batch[i]));
            const bool isSampled = isInside(cells, u) && batch[i].w != 0;
            // A cubic sample costs enough to justify a lookup in the clearance map for each site.
            if (isCubic && (!isSampled || getClearance(potential->clearance, potentials.clearances, u) != 0))
                continue;
            const real4 sample =
                sampleInside(potentials.values, layout, isSampled ? u : getZeroVector(), PACKED, isCubic) *
                (isSampled ? batch[i].w : 0);
            const real3 gradient = applyTransposed(toCells, getXyz(sample));
            sum.force -= gradient;
            sum.torque -= cross(getXyz(batch[i]), gradient);
            sum.energy += sample.w;
        }
    }
    return sum;
}
