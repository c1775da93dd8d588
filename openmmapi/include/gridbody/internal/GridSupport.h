#pragma once

#include "gridbody/GridBodyForce.h"
#include "gridbody/internal/Algebra.h"

namespace GridBodyPlugin {

/** Get the number of nodes along each axis that an interpolated value depends on. */
inline int getStencilWidth(GridBodyForce::Interpolation method) {
    return method == GridBodyForce::Cubic ? 4 : 2;
}

/** Get the matrix that converts a displacement in nm to a displacement in grid indices. */
inline Matrix3d toIndexMatrix(const Grid& grid) {
    return toEigen(grid.getSteps()).transpose().inverse();
}

/** Map `index` to a node along an axis of `count` nodes. Returns -1 if the value there is zero. */
inline int resolveNode(int index, int count, Boundary boundary) {
    if (index >= 0 && index < count)
        return index;
    if (boundary == Boundary::Clamped)
        return index < 0 ? 0 : count - 1;
    return boundary == Boundary::Periodic ? (index % count + count) % count : -1;
}

/**
 * Compute the distance from the frame's origin beyond which a grid is zero, or -1 if it is zero everywhere.
 *
 * @param halfWidth  the half-width of the interpolation stencil, in steps
 */
double computeSupportRadius(const Grid& grid, int halfWidth);

/** Compute the distance from the frame's origin to the farthest node, regardless of its value. */
double computeCornerRadius(const Grid& grid);

/** Moves points into one periodic cell, by subtracting multiples of the box vectors in the order c, b, a. */
struct PeriodicCell {
    /** Create OpenMM's minimum-image cell: a cuboid whose edges are the diagonal of the box matrix. */
    static PeriodicCell createCuboid(const Matrix3& box);
    /** Create the cell that the box vectors span. */
    static PeriodicCell createParallelepiped(const Matrix3& box);

    /** Return the image inside the cell of a displacement from the cell's center. */
    Vector3d wrap(Vector3d delta) const {
        for (int k = 2; k >= 0; k--)
            delta -= vectors.row(k) * std::floor(duals.row(k).dot(delta) + 0.5);
        return delta;
    }

    Matrix3d vectors;
    /** Row k measures a displacement in units of box vector k. */
    Matrix3d duals;
};

/** Return whether a fixed grid's periodic cell is the parallelepiped and not the cuboid. */
inline bool isOblique(const Grid& grid) {
    return !toEigen(grid.getSteps()).isDiagonal();
}

/** Get the center of the periodic cell that a fixed grid describes. */
Vector3d getCellCenter(const FixedGrid& field);

} // namespace GridBodyPlugin
