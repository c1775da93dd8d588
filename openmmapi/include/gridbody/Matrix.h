#pragma once

#include "openmm/Vec3.h"
#include <array>

namespace GridBodyPlugin {

using OpenMM::Vec3;

/** A 3x3 matrix, as its rows. */
using Matrix3 = std::array<Vec3, 3>;

/** A 6x6 matrix, row by row. Translation comes first, then rotation. */
using Matrix6 = std::array<double, 36>;

/** Create a diagonal 3x3 matrix. */
inline Matrix3 diagonalMatrix(double x, double y, double z) {
    return {Vec3(x, 0, 0), Vec3(0, y, 0), Vec3(0, 0, z)};
}

/** Create a diagonal 6x6 matrix from its three translational and three rotational elements. */
inline Matrix6 diagonalMatrix(const Vec3& translation, const Vec3& rotation) {
    Matrix6 matrix{};
    for (int i = 0; i < 3; i++) {
        matrix[7 * i] = translation[i];
        matrix[7 * (i + 3)] = rotation[i];
    }
    return matrix;
}

} // namespace GridBodyPlugin
