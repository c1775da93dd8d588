// Step sizes at which the dynamics would be wrong.

#include "Scene.h"
#include <regex>

namespace GridBodyPlugin {

BACKEND_SUITE(StepSize);

namespace {

constexpr double SpringConstant = 100;
constexpr double TrapDiffusion = 0.01;
/** The step size at which the Euler-Maruyama method becomes unstable in the trap. */
constexpr double CriticalStepSize = 2 * RoomKT / (SpringConstant * TrapDiffusion);

/** Add a body or a particle, off the center of a potential that depends on the distance from the origin. */
void buildTrap(Scene& scene, bool isBody, const std::function<double(double)>& energy) {
    scene.force->addFixedPotential(
        {"trap", tabulateGrid({41, 41, 41}, diagonalMatrix(1, 1, 1),
                              [&](Vec3 point) { return energy(computeLength(point)); })});
    const Vec3 start(3, 0, 0);
    if (isBody) {
        BodyType type(100, diagonalMatrix(8, 11, 14),
                      diagonalMatrix({TrapDiffusion, TrapDiffusion, TrapDiffusion}, {1e-3, 1e-3, 1e-3}),
                      RoomTemperature);
        type.addDensity("trap", createPointDensity({}, 1));
        scene.addBody(scene.force->addBodyType(type), start);
    } else {
        const int particle = scene.addParticle(start);
        scene.force->addParticleSet({"trap", {particle}, {1}});
        scene.force->addParticleDiffusion({{particle}, {TrapDiffusion}, RoomTemperature});
    }
}

double computeHarmonicEnergy(double distance) {
    return SpringConstant * distance * distance / 2;
}

/** Run Brownian dynamics, and return the step size that its error suggests, or 0 if there is no error. */
double findSuggestedStepSize(const Scene& scene, const Backend& backend, double stepSize, int stepsPerCall,
                             double temperature = RoomTemperature) {
    RigidBrownianIntegrator integrator(temperature, stepSize);
    integrator.setRandomNumberSeed(3);
    const auto context = scene.createContext(backend, integrator);
    try {
        for (int steps = 0; steps < 200; steps += stepsPerCall)
            integrator.step(stepsPerCall);
    } catch (const OpenMM::OpenMMException& error) {
        std::cmatch match;
        if (!std::regex_search(error.what(), match, std::regex("unstable.* ([^ ]+) ps or less")))
            throw;
        return std::stod(match[1]);
    }
    return 0;
}

} // namespace

TEST_P(StepSize, SuggestedStepSize) {
    for (const bool isBody : {true, false}) {
        Scene scene;
        buildTrap(scene, isBody, computeHarmonicEnergy);
        for (const int stepsPerCall : {1, 200}) {
            EXPECT_EQ(findSuggestedStepSize(scene, GetParam(), 0.7 * CriticalStepSize, stepsPerCall), 0);
            const double suggestion =
                findSuggestedStepSize(scene, GetParam(), 1.2 * CriticalStepSize, stepsPerCall);
            EXPECT_GT(suggestion, 0.1 * CriticalStepSize);
            EXPECT_LT(suggestion, 0.3 * CriticalStepSize);
        }
        EXPECT_EQ(findSuggestedStepSize(scene, GetParam(), 0.7 * CriticalStepSize, 200, 0), 0);
        EXPECT_GT(findSuggestedStepSize(scene, GetParam(), 1.2 * CriticalStepSize, 200, 0), 0);
    }
}

TEST_P(StepSize, BoundedOscillation) {
    Scene scene;
    buildTrap(scene, false, [](double distance) { return 300 * distance; });
    for (int i = 0; i < 5000; i++)
        scene.addParticle({});
    EXPECT_GT(findSuggestedStepSize(scene, GetParam(), 5, 200), 0);
}

TEST_P(StepSize, InstabilityBeforeOverflow) {
    Scene scene;
    auto* spring = new OpenMM::HarmonicBondForce();
    spring->addBond(scene.addParticle({}), scene.addParticle({0.1, 0, 0}), 0.1, 1e5);
    scene.system.addForce(spring);
    // Each particle has a mobility of 0.1, and the bond relaxes at twice one particle's rate.
    const double suggestion = findSuggestedStepSize(scene, GetParam(), 1e-3, 200);
    EXPECT_GT(suggestion, 0);
    EXPECT_LT(suggestion, 2 / (2 * 0.1 * 1e5));
}

TEST_P(StepSize, StrongConstantForcesAreStable) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    auto* externalForce = new OpenMM::CustomExternalForce("-strength*x");
    externalForce->addGlobalParameter("strength", 0);
    externalForce->addParticle(scene.addParticle({}));
    scene.system.addForce(externalForce);
    RigidBrownianIntegrator integrator(RoomTemperature, 0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(5);
    integrator.setBodyControl(0, {.force = {2e5, 0, 0}, .torque = {}});
    context->setParameter("strength", 2e4);
    integrator.step(20);
    EXPECT_NEAR(getPositions(*context)[4][0], 2e4 * 0.1 * 0.001 * 20,
                5 * std::sqrt(2 * RoomKT * 0.1 * 0.025));
}

TEST_P(StepSize, LangevinHighFrictionDiffusion) {
    // At this step size the friction exponents are 1.9 for translation and 10 for rotation.
    constexpr double Step = 0.1;
    constexpr double Translation = RoomKT / (100 * 19);
    constexpr double Rotation = RoomKT / (100 * 100);
    Scene scene;
    scene.force->addBodyType(
        {100, diagonalMatrix(100, 100, 100),
         diagonalMatrix({Translation, Translation, Translation}, {Rotation, Rotation, Rotation}),
         RoomTemperature});
    constexpr int Count = 1000;
    for (int i = 0; i < Count; i++)
        scene.addBody(0, {});
    for (int i = 0; i < Count; i++)
        scene.addParticle({}, 100);
    RigidLangevinIntegrator integrator(RoomTemperature, Step);
    integrator.setFriction(19);
    integrator.setRandomNumberSeed(1);
    const auto context = scene.createContext(GetParam(), integrator);
    context->setVelocitiesToTemperature(RoomTemperature, 1);
    integrator.step(60);
    const BodyState bodies = getBodyState(*context, false);
    const std::vector<Vec3> positions = getPositions(*context);
    Average bodyTranslation;
    Average bodyRotation;
    Average particleTranslation;
    for (int i = 0; i < Count; i++) {
        bodyTranslation.add(bodies.positions[i].dot(bodies.positions[i]));
        bodyRotation.add(std::pow(Eigen::AngleAxisd(toEigen(bodies.rotations[i])).angle(), 2));
        particleTranslation.add(positions[4 * Count + i].dot(positions[4 * Count + i]));
    }
    // The Ornstein-Uhlenbeck displacement lags free diffusion by one friction time.
    EXPECT_TRUE(bodyTranslation.isNear(6 * Translation * (60 * Step - 1.0 / 19)));
    EXPECT_TRUE(particleTranslation.isNear(6 * Translation * (60 * Step - 1.0 / 19)));
    EXPECT_TRUE(bodyRotation.isNear(6 * Rotation * (60 * Step - 1.0 / 100)));
}

TEST_P(StepSize, OverdampedLangevinStepIsRejected) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    scene.force->addParticleFriction({{scene.addParticle({})}, {3}});
    // The lowest friction rate of the body is kT / (m D) = 8.3/ps, along z.
    RigidLangevinIntegrator integrator(RoomTemperature, 0.3);
    EXPECT_TRUE(
        isRejected([&] { scene.createContext(GetParam(), integrator); }, {"body 0", "0.24 ps or less"}));
    integrator.setOverdampedBodies(true);
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(1);
    integrator.setStepSize(1);
    EXPECT_TRUE(isRejected([&] { integrator.step(1); }, {"particle 4", "0.66 ps or less"}));
    integrator.setValidatesStepSize(false);
    integrator.setCorrectsDiffusion(false);
    integrator.step(1);
    const std::unique_ptr<RigidLangevinIntegrator> copy(OpenMM::XmlSerializer::clone(integrator));
    EXPECT_FALSE(copy->getValidatesStepSize() || copy->getCorrectsDiffusion());
}

} // namespace GridBodyPlugin
