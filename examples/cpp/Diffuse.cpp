// Charged bodies drift through a uniform field. The program fails unless the Einstein relation holds.

#include "OpenMM.h"
#include "OpenMMGridBody.h"
#include <iostream>

using namespace GridBodyPlugin;

int main() try {
    OpenMM::Platform::loadPluginsFromDirectory(OPENMM_PLUGINS);
    OpenMM::Platform::loadPluginsFromDirectory(GRIDBODY_PLUGINS);

    constexpr int BodyCount = 100;
    constexpr double Diffusion = 1e-4;
    constexpr double Temperature = 300;
    const Vec3 diagonal(Diffusion, Diffusion, Diffusion);
    BodyType type(14000, diagonalMatrix(14000, 14000, 14000), diagonalMatrix(diagonal, diagonal),
                  Temperature);
    type.addDensity("charge", Grid({1}, {1, 1, 1}, {}, diagonalMatrix(1, 1, 1)));

    OpenMM::System system;
    auto* force = new GridBodyForce();
    system.addForce(force);
    force->addFrameBodies(system, force->addBodyType(type), BodyCount);
    force->setInterpolation(GridBodyForce::Linear);
    const Grid slope({1000, -1000}, {2, 1, 1}, {-100, 0, 0}, diagonalMatrix(200, 1, 1));
    force->addFixedPotential({"charge", FixedGrid(slope, Boundary::Clamped)});

    RigidBrownianIntegrator integrator(Temperature, 10);
    integrator.setRandomNumberSeed(1);
    OpenMM::Context context(system, integrator, OpenMM::Platform::getPlatformByName("CPU"));
    std::vector<Vec3> positions;
    for (int body = 0; body < BodyCount; body++)
        for (const Vec3& point : type.getFrameCoordinates())
            positions.push_back(point);
    context.setPositions(positions);
    integrator.step(1000);

    double drift = 0;
    for (const Vec3& position : getBodyState(context).positions)
        drift += position[0] / BodyCount;
    const double expected = 10 * Diffusion / (0.008314462 * Temperature) * 10000;
    std::cout << "Drift " << drift << " nm; expected " << expected << '\n';
    return std::abs(drift - expected) < 5 * std::sqrt(2 * Diffusion * 10000 / BodyCount) ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
