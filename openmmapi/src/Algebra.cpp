#include "gridbody/internal/Algebra.h"
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

namespace GridBodyPlugin {

EigenDecomposition::EigenDecomposition(const Eigen::MatrixXd& symmetric) {
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric);
    values = solver.eigenvalues();
    vectors = solver.eigenvectors();
    if (vectors.determinant() < 0)
        vectors.col(0) *= -1;
}

Eigen::MatrixXd computeSquareRoot(const Eigen::MatrixXd& matrix) {
    return EigenDecomposition(matrix).apply([](double value) { return std::sqrt(std::max(value, 0.0)); });
}

Matrix3d findNearestRotation(const Matrix3d& matrix) {
    if (!matrix.allFinite())
        return matrix;
    const Eigen::JacobiSVD<Matrix3d> svd(matrix, Eigen::ComputeFullU | Eigen::ComputeFullV);
    const double handedness = (svd.matrixU() * svd.matrixV().transpose()).determinant() < 0 ? -1 : 1;
    return svd.matrixU() * Vector3d(1, 1, handedness).asDiagonal() * svd.matrixV().transpose();
}

} // namespace GridBodyPlugin
