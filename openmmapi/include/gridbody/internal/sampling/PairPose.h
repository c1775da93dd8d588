#pragma once

#include "gridbody/internal/Algebra.h"
#include <numbers>

namespace GridBodyPlugin {

/**
 * The pose of the second body of a pair in the frame of the first.
 *
 * Displacements are in the Cayley coordinates of rigid motions: translation in nm, then rotation in radians,
 * to first order. In them a rotation about any point, such as a contact, is a straight line.
 */
struct PairPose {
    /** Get the pose of the first body in the frame of the second. */
    PairPose getInverse() const { return {-(rotation.conjugate() * position), rotation.conjugate()}; }

    PairPose applyDisplacement(const Vector6d& displacement) const {
        const Vector3d linear = displacement.head<3>();
        const Vector3d gibbs = displacement.tail<3>() / 2;
        return {position +
                    (linear + gibbs.cross(linear) + gibbs * gibbs.dot(linear)) / (1 + gibbs.squaredNorm()),
                (Eigen::Quaterniond(1, gibbs.x(), gibbs.y(), gibbs.z()) * rotation).normalized()};
    }

    /** Compute the displacement that leads to `target`. It is not finite for a rotation by pi. */
    Vector6d computeDisplacement(const PairPose& target) const {
        const Eigen::Quaterniond relative = target.rotation * rotation.conjugate();
        const Vector3d gibbs = relative.vec() / relative.w();
        const Vector3d translation = target.position - position;
        Vector6d displacement;
        displacement << translation - gibbs.cross(translation), 2 * gibbs;
        return displacement;
    }

    /** Compute the matrix that takes a small displacement of this pose to the same motion of `target`. */
    Matrix6d computeTransport(const PairPose& target) const {
        Matrix6d transport = Matrix6d::Identity();
        transport.topRightCorner<3, 3>() = createCrossMatrix(position - target.position);
        return transport;
    }

    /** Compute the volume of displacements per volume of poses, with all rotations having the volume 1. */
    static double computeJacobian(const Vector6d& displacement) {
        const double factor = 1 + displacement.tail<3>().squaredNorm() / 4;
        return 8 * std::numbers::pi * std::numbers::pi * factor * factor * factor;
    }

    Vector3d position = Vector3d::Zero();
    Eigen::Quaterniond rotation = Eigen::Quaterniond::Identity();
};

} // namespace GridBodyPlugin
