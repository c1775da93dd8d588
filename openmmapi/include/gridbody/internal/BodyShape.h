#pragma once

#include "gridbody/internal/Algebra.h"
#include <vector>

namespace GridBodyPlugin {

/** The pose that best fits the positions of a body's particles. */
struct BodyFit {
    /** The center of mass, in the lab frame. */
    Vector3d center;
    /** The rotation from the principal frame to the lab frame. */
    Matrix3d axes;
    /** Minus the Hessian of the fit with respect to rotation; for an undeformed body, its inertia. */
    Matrix3d stiffness;
};

/** A force, and a torque about some point. */
struct Wrench {
    void add(const Wrench& other, double factor = 1) {
        force += factor * other.force;
        torque += factor * other.torque;
    }

    Vector3d force = Vector3d::Zero();
    Vector3d torque = Vector3d::Zero();
};

/**
 * The masses and reference coordinates of a body's particles, shared by all bodies with equal values.
 *
 * Besides the lab frame and the type's body frame it uses the principal frame: centered on the particles'
 * center of mass, along their axes of inertia.
 */
struct BodyShape {
    /** @param name  the name of the body in error messages */
    BodyShape(std::vector<double> masses, const std::vector<Vec3>& coordinates, const std::string& name);

    /** Compute the mass-weighted best fit to the positions of `particles`. */
    BodyFit fit(const std::vector<int>& particles, const std::vector<Vec3>& positions) const;
    /** Get the rotation from the body frame to the lab frame. */
    Matrix3d getRotation(const BodyFit& fit) const { return fit.axes * axes.transpose(); }
    /** Get the origin of the body frame, in the lab frame. */
    Vector3d getPosition(const BodyFit& fit) const { return fit.center - getRotation(fit) * center; }

    /** Get the inertia tensor about the center of mass, in the body frame. */
    Matrix3d getInertia() const { return axes * moments.asDiagonal() * axes.transpose(); }
    /** Get the square roots of the mass, three times, and of the moments. */
    Vector6d getRootMasses() const {
        return (Vector6d() << Vector3d::Constant(mass), moments).finished().cwiseSqrt();
    }

    /** Sum one vector per particle, and its moment about the center of mass. */
    Wrench gather(const BodyFit& fit, const std::vector<int>& particles, const std::vector<Vec3>& vectors,
                  bool massWeighted) const;

    std::vector<double> masses;
    /** The particles' coordinates in the principal frame. */
    std::vector<Vector3d> offsets;
    double mass = 0;
    /** The principal moments of inertia, in ascending order. */
    Vector3d moments;
    /** The center of mass, in the body frame. */
    Vector3d center;
    /** The rotation from the principal frame to the body frame. */
    Matrix3d axes;
};

/** The minimum ratio of a body's smallest to its largest moment of inertia. It admits a 1,000:1 rod. */
constexpr double MinMomentRatio = 1e-7;

} // namespace GridBodyPlugin
