#pragma once

#include "gridbody/Matrix.h"
#include <Eigen/Core>
#include <Eigen/Geometry>

// The public headers use OpenMM's plain types and the internals use Eigen's. Decompositions are slow to
// compile, so they are instantiated once, behind the functions here.

namespace GridBodyPlugin {

using Eigen::Matrix3d;
using Eigen::Vector3d;
using Matrix6d = Eigen::Matrix<double, 6, 6>;
using Vector6d = Eigen::Matrix<double, 6, 1>;

/** The Boltzmann constant, in kJ/mol/K. */
constexpr double Boltzmann = 8.31446261815324e-3;

inline Vector3d toEigen(const Vec3& v) {
    return {v[0], v[1], v[2]};
}

inline Matrix3d toEigen(const Matrix3& rows) {
    Matrix3d matrix;
    for (int i = 0; i < 3; i++)
        matrix.row(i) = toEigen(rows[i]);
    return matrix;
}

inline Matrix6d toEigen(const Matrix6& values) {
    return Eigen::Map<const Matrix6d>(values.data()).transpose();
}

inline Vec3 toVec3(const Vector3d& v) {
    return {v[0], v[1], v[2]};
}

inline Matrix3 toRows(const Matrix3d& m) {
    return {toVec3(m.row(0)), toVec3(m.row(1)), toVec3(m.row(2))};
}

/** Create the matrix that multiplies w to give v x w. */
inline Matrix3d createCrossMatrix(const Vector3d& v) {
    Matrix3d matrix;
    matrix << 0, -v[2], v[1], v[2], 0, -v[0], -v[1], v[0], 0;
    return matrix;
}

/** Create the rotation by |angle| radians about the direction of `angle`. */
inline Matrix3d createRotation(const Vector3d& angle) {
    return Eigen::AngleAxisd(angle.norm(), angle.normalized()).toRotationMatrix();
}

/** The eigenvalues of a symmetric matrix, in ascending order, and its eigenvectors as columns. */
struct EigenDecomposition {
    explicit EigenDecomposition(const Eigen::MatrixXd& symmetric);

    /** Return the matrix with the same eigenvectors and `function` applied to the eigenvalues. */
    template <class Function>
    Eigen::MatrixXd apply(Function function) const {
        return vectors * values.unaryExpr(function).asDiagonal() * vectors.transpose();
    }

    Eigen::VectorXd values;
    /** The eigenvectors, as the columns of a matrix with determinant +1. */
    Eigen::MatrixXd vectors;
};

/** Compute the symmetric square root of a positive semi-definite matrix. */
Eigen::MatrixXd computeSquareRoot(const Eigen::MatrixXd& matrix);

/** Find the rotation R that maximizes trace(R^T matrix). */
Matrix3d findNearestRotation(const Matrix3d& matrix);

} // namespace GridBodyPlugin
