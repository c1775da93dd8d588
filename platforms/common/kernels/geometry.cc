// Small vectors, affine maps and periodic cells.

/** Three rows of a matrix, with a translation in w. */
typedef struct {
    real4 x, y, z;
} Affine;

/** As PeriodicCell on the host. Without periodic boundaries the duals are zero, and nothing wraps. */
typedef struct {
    Affine vectors, duals;
} Cell;

DEVICE real3 getXyz(real4 v) {
    return make_real3(v.x, v.y, v.z);
}

DEVICE real3 getZeroVector() {
    return make_real3(0, 0, 0);
}

DEVICE real4 appendW(real3 v, real w) {
    return make_real4(v.x, v.y, v.z, w);
}

DEVICE real3 getTranslation(Affine a) {
    return make_real3(a.x.w, a.y.w, a.z.w);
}

DEVICE real3 applyLinear(Affine a, real3 v) {
    return make_real3(dot(getXyz(a.x), v), dot(getXyz(a.y), v), dot(getXyz(a.z), v));
}

DEVICE real applyRow(real4 row, real3 v) {
    return row.w + row.x * v.x + row.y * v.y + row.z * v.z;
}

DEVICE real3 applyAffine(Affine a, real3 v) {
    return make_real3(applyRow(a.x, v), applyRow(a.y, v), applyRow(a.z, v));
}

DEVICE real3 applyTransposed(Affine a, real3 v) {
    return getXyz(a.x) * v.x + getXyz(a.y) * v.y + getXyz(a.z) * v.z;
}

DEVICE real3 wrapIntoCell(Cell cell, real3 delta) {
    delta -= getXyz(cell.vectors.z) * floor(dot(getXyz(cell.duals.z), delta) + 0.5f);
    delta -= getXyz(cell.vectors.y) * floor(dot(getXyz(cell.duals.y), delta) + 0.5f);
    delta -= getXyz(cell.vectors.x) * floor(dot(getXyz(cell.duals.x), delta) + 0.5f);
    return delta;
}

/** Unlike a maximum, this sum is NaN if a component is. */
DEVICE real computeL1Norm(real3 v) {
    return fabs(v.x) + fabs(v.y) + fabs(v.z);
}

DEVICE bool isFinite3(real3 v) {
    return computeL1Norm(v) < 1e30f;
}
