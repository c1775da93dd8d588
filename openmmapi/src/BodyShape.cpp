#include "gridbody/internal/BodyShape.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

BodyShape::BodyShape(std::vector<double> particleMasses, const std::vector<Vec3>& coordinates,
                     const std::string& name)
    : masses(std::move(particleMasses)), center(Vector3d::Zero()) {
    for (size_t i = 0; i < masses.size(); i++) {
        requireNonNegative(name + ": the mass of a particle", masses[i]);
        requireFinite(name + ": the norm of a particle's coordinates", toEigen(coordinates[i]).norm());
        mass += masses[i];
        center += masses[i] * toEigen(coordinates[i]);
    }
    requirePositive(name + ": the total mass of the particles", mass);
    center /= mass;

    Matrix3d tensor = Matrix3d::Zero();
    for (size_t i = 0; i < masses.size(); i++) {
        const Matrix3d arm = createCrossMatrix(toEigen(coordinates[i]) - center);
        tensor -= masses[i] * arm * arm;
    }
    const EigenDecomposition principal(tensor);
    moments = principal.values;
    axes = principal.vectors;
    if (moments[0] <= MinMomentRatio * moments[2] || moments[2] < 1e-20 * mass)
        throwException(name, ": the massive particles are point-like or linear (moments of inertia ",
                       toVec3(moments), "); an orientation requires three non-collinear particles.");
    for (const Vec3& point : coordinates)
        offsets.emplace_back(axes.transpose() * (toEigen(point) - center));
}

BodyFit BodyShape::fit(const std::vector<int>& particles, const std::vector<Vec3>& positions) const {
    // Positions relative to the first particle avoid a loss of precision far from the origin.
    const Vec3& anchor = positions[particles[0]];
    Vector3d shift = Vector3d::Zero();
    Matrix3d correlation = Matrix3d::Zero();
    for (size_t i = 0; i < particles.size(); i++) {
        const Vector3d weighted = masses[i] * toEigen(positions[particles[i]] - anchor);
        shift += weighted;
        correlation += weighted * offsets[i].transpose();
    }
    const Matrix3d rotation = findNearestRotation(correlation);
    const Matrix3d stretch = rotation.transpose() * correlation;
    return {.center = toEigen(anchor) + shift / mass,
            .axes = rotation,
            .stiffness = stretch.trace() * Matrix3d::Identity() - stretch};
}

Wrench BodyShape::gather(const BodyFit& fit, const std::vector<int>& particles,
                         const std::vector<Vec3>& vectors, bool massWeighted) const {
    Wrench sum;
    for (size_t i = 0; i < particles.size(); i++) {
        const Vector3d vector = toEigen(vectors[particles[i]]) * (massWeighted ? masses[i] : 1);
        sum.force += vector;
        sum.torque += (fit.axes * offsets[i]).cross(vector);
    }
    return sum;
}

} // namespace GridBodyPlugin
