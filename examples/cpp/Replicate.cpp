// Replicas of a saved body type diffuse in the potential of an OpenDX map, each beside a pinned body.
// The program fails unless, in every replica, only the second body moves.
//
// Usage: replicate TYPE.npz POTENTIAL.dx, where the potential is in kcal/mol per elementary charge.

#include "OpenMM.h"
#include "OpenMMGridBody.h"
#include "gridtools/BodyTypeFile.h"
#include "gridtools/OpenDx.h"
#include <iostream>

using namespace GridBodyPlugin;

int main(int argc, char** argv) try {
    if (argc != 3)
        throw std::invalid_argument("Usage: replicate TYPE.npz POTENTIAL.dx");
    OpenMM::Platform::loadPluginsFromDirectory(OPENMM_PLUGINS);
    OpenMM::Platform::loadPluginsFromDirectory(GRIDBODY_PLUGINS);

    const BodyTypeFile file = readBodyTypeFile(argv[1]);
    const Grid potential = readOpenDx(argv[2], OpenMM::KJPerKcal);
    OpenMM::System source;
    auto* force = new GridBodyForce();
    source.addForce(force);
    force->addFrameBodies(source, force->addBodyType(file.type), 2);
    force->addFixedPotential({"charge", FixedGrid(potential, Boundary::Clamped)});
    RigidBrownianIntegrator integrator(file.type.getTemperature(), 0.1);
    integrator.setBodyControl(0, {.pinPosition = true, .pinOrientation = true, .force = {}, .torque = {}});

    constexpr int ReplicaCount = 10;
    OpenMM::System system;
    replicateSystem(source, ReplicaCount, system, &integrator);
    OpenMM::Context context(system, integrator, OpenMM::Platform::getPlatformByName("CPU"));
    const std::array centers{Vec3(0, 0, 0), Vec3(10, 0, 0)};
    std::vector<Vec3> positions;
    for (int body = 0; body < 2 * ReplicaCount; body++)
        for (const Vec3& point : file.type.getFrameCoordinates())
            positions.push_back(centers[body % 2] + point);
    context.setPositions(positions);
    integrator.step(1000);

    const BodyState state = getBodyState(context);
    bool isCorrect = true;
    for (int body = 0; body < 2 * ReplicaCount; body++) {
        const Vec3 displacement = state.positions[body] - centers[body % 2];
        const double distance = std::sqrt(displacement.dot(displacement));
        std::cout << "Replica " << body / 2 << ": " << file.name << " " << body % 2 << " moved " << distance
                  << " nm\n";
        isCorrect = isCorrect && (distance > 1e-6) == (body % 2 == 1);
    }
    return isCorrect ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
