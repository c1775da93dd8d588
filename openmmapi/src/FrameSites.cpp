#include "gridbody/internal/FrameSites.h"
#include "gridbody/internal/Algebra.h"
#include "openmm/VirtualSite.h"

namespace GridBodyPlugin {

std::vector<int> addFrameParticles(OpenMM::System& system, const BodyType& type, bool constrained) {
    const std::vector<Vec3>& points = type.getFrameCoordinates();
    std::vector<int> particles;
    for (size_t i = 0; i < points.size(); i++) {
        particles.push_back(system.addParticle(type.getFrameMasses()[i]));
        for (size_t j = 0; constrained && j < i; j++)
            system.addConstraint(particles[j], particles[i], toEigen(points[i] - points[j]).norm());
    }
    return particles;
}

void attachVirtualSite(OpenMM::System& system, int particle, const Vec3& coordinates,
                       const std::vector<int>& frame, const std::vector<Vec3>& frameCoordinates) {
    // LocalCoordinatesSite is unusable: OpenMM treats molecules that differ only in such sites as identical.
    const Vector3d first = toEigen(frameCoordinates[1] - frameCoordinates[0]);
    const Vector3d second = toEigen(frameCoordinates[2] - frameCoordinates[0]);
    Matrix3d basis;
    basis << first, second, first.cross(second);
    const Vector3d weights = basis.inverse() * toEigen(coordinates - frameCoordinates[0]);
    system.setParticleMass(particle, 0);
    system.setVirtualSite(particle, new OpenMM::OutOfPlaneSite(frame[0], frame[1], frame[2], weights[0],
                                                               weights[1], weights[2]));
}

} // namespace GridBodyPlugin
