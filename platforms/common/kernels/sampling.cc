// Interpolation and culling of potentials, which are laid out as PaddedPotential describes.

typedef struct {
    Affine toCells;
    /** The number of cells along each axis, and in w the cells per nm. */
    real4 cells;
    /** The first node, and the strides along x, y and z. */
    int4 layout;
    /** The clearance map's first block, its strides along x and y, and its shift. A stride of 0 means that
     * there is no map. */
    int4 clearance;
    /** Whether it is cubic; and for a Field, which Cell it fills and whether all its boundaries are Zero. */
    int4 traits, padding;
} Potential;

// HAS_LINEAR and HAS_CUBIC are 1 or 0. Unless both are 1, the compiler removes the other interpolation.
#define IS_CUBIC(potential) (HAS_CUBIC && (!HAS_LINEAR || (potential).traits.x != 0))

/** A potential at rest in the lab frame. */
typedef struct {
    Potential potential;
    /** The center of its periodic cell, and in w its scale. */
    real4 center;
    /** In cells; zero along axes that do not repeat. */
    real4 period, inversePeriod;
    /** The range to which cell coordinates are clamped. */
    real4 lowest, highest;
    /** 1 along the axes beyond whose ends it is zero. */
    real4 zeroEdges;
} Field;

typedef struct {
    GLOBAL const Potential* headers;
    GLOBAL const real* values;
    GLOBAL const unsigned char* clearances;
} BodyPotentials;

typedef struct {
    GLOBAL const Field* headers;
    GLOBAL const real* values;
    GLOBAL const unsigned char* clearances;
} Fields;

/** A lower bound on the squared distance, in cells, from a point inside to where a potential is not zero. */
DEVICE int getClearance(int4 map, GLOBAL const unsigned char* RESTRICT clearances, real3 u) {
    if (map.y == 0)
        return 0;
    const int block = ((int)u.x >> map.w) * map.y + ((int)u.y >> map.w) * map.z + ((int)u.z >> map.w);
    return (int)clearances[map.x + block] << (2 * map.w);
}

/** Whether a sphere, with its center in cell coordinates and its radius in nm, may reach non-zero values. */
DEVICE bool mayTouch(real4 cells, int4 map, GLOBAL const unsigned char* RESTRICT clearances, real3 center,
                     real radius) {
    const real3 inside =
        make_real3(fmin(fmax(center.x, (real)0), cells.x), fmin(fmax(center.y, (real)0), cells.y),
                   fmin(fmax(center.z, (real)0), cells.z));
    // The margin covers rounding, for a single site exactly at the edge.
    const real cutoff = radius * cells.w + 0.01f;
    const real margin = cutoff * cutoff - dot(center - inside, center - inside);
    return radius >= 0 && margin >= 0 && getClearance(map, clearances, inside) <= margin;
}

/**
 * Four nodes of a stencil: a row along z for cubic interpolation, a square in y and z for linear.
 * A packed grid stores these together for every node, which takes one load and four times the memory. Its
 * nodes run fastest along the stencil's next axis, y for cubic and x for linear, so that the loads of one
 * sample share cache lines.
 */
DEVICE real4 loadQuad(GLOBAL const real* RESTRICT values, int node, int strideY, bool packed, bool isCubic) {
    if (packed)
        return ((GLOBAL const real4*)values)[node];
    GLOBAL const real* first = values + node;
    return isCubic ? make_real4(first[0], first[1], first[2], first[3])
                   : make_real4(first[0], first[1], first[strideY], first[strideY + 1]);
}

DEVICE real4 computeCatmullRom(real t) {
    return make_real4(t * (t * (1 - 0.5f * t) - 0.5f), 1 + t * t * (1.5f * t - 2.5f),
                      t * (0.5f + t * (2 - 1.5f * t)), t * t * (0.5f * t - 0.5f));
}

DEVICE real4 computeCatmullRomSlope(real t) {
    return make_real4(t * (2 - 1.5f * t) - 0.5f, t * (4.5f * t - 5), 0.5f + t * (4 - 4.5f * t),
                      t * (1.5f * t - 1));
}

DEVICE real getComponent(real4 v, int i) {
    return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w;
}

DEVICE real computeDot4(real4 a, real4 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

DEVICE real4 interpolateCubic(GLOBAL const real* RESTRICT values, int node, int4 layout, real3 t,
                              bool packed) {
    const real4 wx = computeCatmullRom(t.x), wy = computeCatmullRom(t.y), wz = computeCatmullRom(t.z);
    const real4 sx = computeCatmullRomSlope(t.x), sy = computeCatmullRomSlope(t.y),
                sz = computeCatmullRomSlope(t.z);
    real4 sum = make_real4(0, 0, 0, 0);
    UNROLL
    for (int i = 0; i < 4; i++) {
        real value = 0, slopeY = 0, slopeZ = 0;
        UNROLL
        for (int j = 0; j < 4; j++) {
            const real4 row =
                loadQuad(values, node + i * layout.y + j * (packed ? 1 : layout.z), layout.z, packed, true);
            const real along = computeDot4(row, wz);
            value += getComponent(wy, j) * along;
            slopeY += getComponent(sy, j) * along;
            slopeZ += getComponent(wy, j) * computeDot4(row, sz);
        }
        sum.x += getComponent(sx, i) * value;
        sum.y += getComponent(wx, i) * slopeY;
        sum.z += getComponent(wx, i) * slopeZ;
        sum.w += getComponent(wx, i) * value;
    }
    return sum;
}

DEVICE real4 interpolateLinear(GLOBAL const real* RESTRICT values, int node, int4 layout, real3 t,
                               bool packed) {
    const real4 low = loadQuad(values, node, layout.z, packed, false);
    const real4 rise = loadQuad(values, node + (packed ? 1 : layout.y), layout.z, packed, false) - low;
    const real4 square = low + rise * t.x;
    const real riseNear = rise.x + (rise.y - rise.x) * t.z, riseFar = rise.z + (rise.w - rise.z) * t.z;
    const real stepNear = square.y - square.x, stepFar = square.w - square.z;
    const real valueNear = square.x + stepNear * t.z;
    const real slopeY = square.z + stepFar * t.z - valueNear;
    return make_real4(riseNear + (riseFar - riseNear) * t.y, slopeY, stepNear + (stepFar - stepNear) * t.y,
                      valueNear + slopeY * t.y);
}

DEVICE bool isInside(real4 cells, real3 u) {
    return u.x >= 0 && u.y >= 0 && u.z >= 0 && u.x < cells.x && u.y < cells.y && u.z < cells.z;
}

/** Whether a sample needs no node beyond the grid, along the axes where `axes` is 1. */
DEVICE bool isInterior(real4 cells, real3 axes, real3 u, bool isCubic) {
    const real3 margin = axes * (real)(isCubic ? 3 : 1);
    return u.x >= margin.x && u.y >= margin.y && u.z >= margin.z && u.x <= cells.x - margin.x &&
           u.y <= cells.y - margin.y && u.z <= cells.z - margin.z;
}

/** The gradient in cell coordinates, and in w the value, at a point for which isInside() holds. */
DEVICE real4 sampleInside(GLOBAL const real* RESTRICT values, int4 layout, real3 u, bool packed,
                          bool isCubic) {
    const int i = (int)u.x, j = (int)u.y, k = (int)u.z;
    const int node = layout.x + i * layout.y + j * layout.z + k * (packed ? layout.w : 1);
    const real3 t = u - make_real3((real)i, (real)j, (real)k);
    return isCubic ? interpolateCubic(values, node, layout, t, packed)
                   : interpolateLinear(values, node, layout, t, packed);
}

DEVICE real applyBoundary(real u, real period, real inversePeriod, real lowest, real highest) {
    // The padding repeats a periodic grid, so the range starts half a cell in, clear of rounding.
    return fmin(fmax(u - period * floor((u - 0.5f) * inversePeriod), lowest), highest);
}

/** The cell coordinates of an offset from the center of a field's periodic cell. */
DEVICE real3 computeFieldCoordinates(GLOBAL const Field* RESTRICT field, real3 offset) {
    const real3 u = applyAffine(field->potential.toCells, offset);
    if (field->potential.traits.z)
        return u;
    const real4 period = field->period, inverse = field->inversePeriod;
    const real4 lowest = field->lowest, highest = field->highest;
    return make_real3(applyBoundary(u.x, period.x, inverse.x, lowest.x, highest.x),
                      applyBoundary(u.y, period.y, inverse.y, lowest.y, highest.y),
                      applyBoundary(u.z, period.z, inverse.z, lowest.z, highest.z));
}

/** A field's gradient in the lab frame, and in w its value. */
DEVICE real4 sampleField(GLOBAL const Field* RESTRICT field, GLOBAL const real* RESTRICT values, real3 u) {
    if (!isInside(field->potential.cells, u))
        return make_real4(0, 0, 0, 0);
    const real4 sample =
        sampleInside(values, field->potential.layout, u, false, IS_CUBIC(field->potential)) * field->center.w;
    return appendW(applyTransposed(field->potential.toCells, getXyz(sample)), sample.w);
}
