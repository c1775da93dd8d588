// Finding the bodies near a point, in constant time.
//
// Space is cut into bins at least as wide as the cutoff, which repeat with the box; an open system repeats
// them every 1,024 bins. Bodies are chained into a hash table of bins at every evaluation. A chain has no
// capacity, so it can neither overflow nor become outdated. A few oversized bodies, which would make the bins
// too wide, stay out of them and are tested by every query.
//
// A replica is a range of bodies, identified by its first body. Each has its own bins in the shared table.

/** The count of neighbors of a body that tries all others. */
#define NOT_LISTED 0x7fffffff

typedef struct {
    /** Takes a position to bin coordinates. */
    Affine toBins;
    /** The number of bins along each axis, and in w the bits of a hash; 0 if the table is not in use. */
    int4 counts;
    /** The table's first element in `heads` and in `links`, and in z the bodies in a replica. */
    int4 first;
} Bins;

/** What depends on the periodic box. */
typedef struct {
    /** The brick for nearest images, and the box's own shape. */
    Cell cells[2];
    /** To find bodies near bodies, near particles and within far fields, and to sort particles. */
    Bins forBodies, forParticles, forFarFields, forSorting;
    /** How many of the image shifts the body-body, particle and far-field terms need. */
    int4 imageCounts, padding;
    /** Half the minimum width of the box, and the squared radius of a lane group around its leader. */
    real4 limits;
} Box;

/** What the host reads when it synchronizes. */
typedef struct {
    /** The lowest body and probe whose force has overflowed. */
    int overflowBody, overflowProbe;
    /** Element n counts the neighbor lists, beyond their capacity, that were longer than 2^n. */
    int longListCounts[LONG_LIST_CLASS_COUNT];
} EvaluatorStatus;

/** The hash tables of bins. There are two copies of `heads`: one is cleared while the other is filled. */
typedef struct {
    int headCount;
    GLOBAL const Box* box;
    GLOBAL int* heads;
    /** For each body: the next body in its chain plus one, and the key of its bin. */
    GLOBAL int2* links;
    /** As in EnergyModel::Images. */
    GLOBAL const real4* imageShifts;
} BinTable;

/** Grids reach further images only in narrow boxes, which have kernels of their own. */
#define COUNT_IMAGES(count) (HAS_IMAGES ? (count) : 1)
#define ADD_IMAGE_SHIFT(vector, shifts, image) (HAS_IMAGES ? (vector) + getXyz((shifts)[image]) : (vector))

typedef struct {
    /** LANES bodies of the first replica, padded with -1. */
    GLOBAL const int* indices;
} OversizedBodies;

DEVICE int wrapBin(real coordinate, int count) {
    const real bin = floor(coordinate);
    const real wrapped = bin - count * floor((bin + 0.5f) / count);
    return (int)fmin(fmax(wrapped, (real)0), (real)(count - 1));
}

DEVICE int3 findBin(GLOBAL const Bins* RESTRICT bins, real3 position) {
    const real3 u = applyLinear(bins->toBins, position);
    return make_int3(wrapBin(u.x, bins->counts.x), wrapBin(u.y, bins->counts.y),
                     wrapBin(u.z, bins->counts.z));
}

DEVICE int computeBinKey(int x, int y, int z) {
    return (x << 20) | (y << 10) | z;
}

DEVICE int stepBin(int bin, int step, int count) {
    bin += step - 1;
    return bin < 0 ? bin + count : bin >= count ? bin - count : bin;
}

/** One of the 27 bins around another, or -1 where an axis has too few bins for them all to differ. */
DEVICE int getAdjacentBinKey(int4 counts, int3 bin, int index) {
    const int i = index / 9, j = index / 3 % 3, k = index % 3;
    if (i >= counts.x || j >= counts.y || k >= counts.z)
        return -1;
    return computeBinKey(stepBin(bin.x, i, counts.x), stepBin(bin.y, j, counts.y),
                         stepBin(bin.z, k, counts.z));
}

DEVICE int getHeadIndex(GLOBAL const Bins* RESTRICT bins, int binKey, int firstBody) {
    const unsigned int key = (unsigned int)binKey + (unsigned int)firstBody * 0x85EBCA6Bu;
    return bins->first.x + (int)((key * 2654435761u) >> (32 - bins->counts.w));
}

/** Whether a body in a chain is in the requested bin, and not in another with the same hash. */
DEVICE bool isInBin(GLOBAL const Bins* RESTRICT bins, int body, int2 link, int binKey, int firstBody) {
    return link.y == binKey && body >= firstBody && body < firstBody + bins->first.z;
}

/** A head or link holds a body's index plus one, so that a cleared table is empty. */
DEVICE void addToBin(GLOBAL const Bins* RESTRICT bins, GLOBAL int* RESTRICT heads,
                     GLOBAL int2* RESTRICT links, int body, real3 position) {
    if (bins->counts.w == 0)
        return;
    const int3 bin = findBin(bins, position);
    const int binKey = computeBinKey(bin.x, bin.y, bin.z);
    links[bins->first.y + body] = make_int2(
        ATOMIC_EXCHANGE(&heads[getHeadIndex(bins, binKey, body - body % bins->first.z)], body + 1), binKey);
}

/** Whether a row of a table of sorted lists contains a value. */
DEVICE bool containsInRow(GLOBAL const int* RESTRICT table, int row, int value) {
    int low = table[row], high = table[row + 1];
    while (low < high) {
        const int middle = (low + high) / 2;
        if (table[middle] == value)
            return true;
        if (table[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}
