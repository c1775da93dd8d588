// The settings that the rigid integrators share, under each kind of dynamics.
// tests/python/test_physics.py has the statistical and the long tests.

#include "Scene.h"

using OpenMM::State;
using OpenMM::XmlSerializer;

namespace GridBodyPlugin {

BACKEND_SUITE(Integrators);
COMPARISON_SUITE(IntegratorAgreement);

namespace {

constexpr std::array AllDynamics{Dynamics::Brownian, Dynamics::Langevin, Dynamics::Verlet};

std::unique_ptr<RigidIntegrator> createIntegrator(Dynamics dynamics, double stepSize,
                                                  double temperature = RoomTemperature) {
    if (dynamics == Dynamics::Verlet)
        return std::make_unique<RigidVerletIntegrator>(stepSize);
    std::unique_ptr<RigidThermalIntegrator> integrator;
    if (dynamics == Dynamics::Brownian)
        integrator = std::make_unique<RigidBrownianIntegrator>(temperature, stepSize);
    else
        integrator = std::make_unique<RigidLangevinIntegrator>(temperature, stepSize);
    integrator->setRandomNumberSeed(11);
    return integrator;
}

/** Create a type whose mobility couples every direction to every other. */
BodyType createCoupledType(Random& random) {
    Matrix6d root;
    for (double& element : root.reshaped())
        element = random.drawUniform(-0.03, 0.03);
    Matrix6 diffusion{};
    Eigen::Map<Matrix6d>(diffusion.data()) = root * root.transpose() + 1e-3 * Matrix6d::Identity();
    return {100, diagonalMatrix(8, 11, 14), diffusion, RoomTemperature};
}

void applyAllSettings(RigidIntegrator& integrator, bool slowForces) {
    Random random(9);
    integrator.setBodyControl(0, {true, false, {}, {3, 0, -2}});
    integrator.setBodyControl(1, {false, true, {0, 20, 5}, {}});
    integrator.setBodyControl(2, {true, true, {1, 1, 1}, {}});
    if (slowForces)
        integrator.setSlowForceGroups(1 << 2, 3);
    auto* thermal = dynamic_cast<RigidThermalIntegrator*>(&integrator);
    if (thermal == nullptr)
        return;
    const auto createField = [&](Boundary boundary, double scale) {
        return FixedGrid(
            tabulateGrid({5, 6, 7}, random.drawSteps(0.5), [&](Vec3) { return random.drawUniform(1, 2); }),
            boundary, scale);
    };
    thermal->setTemperatureGrid(createField(Boundary::Clamped, 200));
    DiffusionGrid grid(createField(Boundary::Periodic, 0.5));
    grid.bodies = {1, 3};
    thermal->addDiffusionGrid(grid);
    grid = DiffusionGrid(createField(Boundary::Clamped, 1));
    grid.particles = {17, 18, 19};
    grid.axisFactors = {0.5, 1, 2};
    thermal->addDiffusionGrid(grid);
    thermal->setFriction(30);
}

/** Build a scene with all terms. With `isFused`, it omits the features that disable fused steps. */
void buildFullScene(Scene& scene, bool isFused) {
    Random random(4);
    buildMixture(scene, 4, 6, 1, random);
    BodyType type = createCoupledType(random);
    type.addDensity("a", random.drawGrid({3, 3, 3}, random.drawSteps(0.2)));
    scene.addAtomBody(scene.force->addBodyType(type), {}, 40, 0, random);
    scene.force->addParticleSet({"b", {16, 30, 31}, {1, 2, -1}});
    scene.force->addParticleFriction({{16, 17}, {5, 80}});
    scene.force->addParticleDiffusion({{20, 21}, {0.01, 0}, RoomTemperature});
    scene.roundPositions();
    if (isFused)
        return;
    scene.force->setGridGridForceGroup(2);
    // OpenMM's GPU platforms keep the square of this length in single precision, in every mode.
    const Vec3 bond = scene.positions[18] - scene.positions[19];
    scene.system.addConstraint(18, 19, std::sqrt(static_cast<double>(static_cast<float>(bond.dot(bond)))));
    auto* springs = new OpenMM::HarmonicBondForce();
    springs->addBond(3, 25, 0.5, 20);
    springs->addBond(16, 8, 0.5, 20);
    scene.system.addForce(springs);
}

} // namespace

TEST_P(IntegratorAgreement, TrajectoryWithAllSettings) {
    for (const Dynamics dynamics : AllDynamics)
        for (const bool isFused : {true, false}) {
            Scene scene;
            buildFullScene(scene, isFused);
            const auto run = [&](const Backend& backend) {
                const auto integrator = createIntegrator(dynamics, 0.01);
                integrator->setConstraintTolerance(backend.isDouble() ? 1e-12 : 1e-6);
                applyAllSettings(*integrator, !isFused);
                const auto context = scene.createContext(backend, *integrator);
                context->setVelocitiesToTemperature(RoomTemperature, 3);
                integrator->step(9);
                return context->getState(State::Positions | State::Velocities | State::Energy);
            };
            const State actual = run(GetParam());
            const State expected = run(Backend::getReference());
            SCOPED_TRACE(testing::Message()
                         << "dynamics " << std::to_underlying(dynamics) << ", isFused " << isFused);
            EXPECT_LT(computeRelativeError(subtractVectors(actual.getPositions(), scene.positions),
                                           subtractVectors(expected.getPositions(), scene.positions)),
                      GetParam().getTolerance());
            EXPECT_LT(computeRelativeError(actual.getVelocities(), expected.getVelocities()),
                      GetParam().getTolerance());
            EXPECT_NEAR(actual.getKineticEnergy() / expected.getKineticEnergy(), 1,
                        GetParam().getTolerance());
        }
}

TEST_P(Integrators, MixedDynamics) {
    Random random(3);
    Scene scene;
    scene.addBody(scene.force->addBodyType(createCoupledType(random)), {});
    scene.addParticle({1, 0, 0});
    const auto run = [&](RigidIntegrator& integrator) {
        const auto context = scene.createContext(GetParam(), integrator);
        context->setVelocitiesToTemperature(RoomTemperature, 3);
        integrator.step(5);
        return std::pair(context->getState(State::Positions | State::Velocities | State::Energy),
                         integrator.getNumDegreesOfFreedom());
    };
    const State brownian = run(*createIntegrator(Dynamics::Brownian, 0.01)).first;
    const State langevin = run(*createIntegrator(Dynamics::Langevin, 0.01)).first;
    const double particleEnergy = 5 * std::pow(computeLength(langevin.getVelocities()[4]), 2);
    for (const bool bodies : {true, false}) {
        RigidLangevinIntegrator integrator(RoomTemperature, 0.01);
        integrator.setRandomNumberSeed(11);
        integrator.setOverdampedBodies(bodies);
        integrator.setOverdampedParticles(!bodies);
        const auto [actual, degreesOfFreedom] =
            run(*std::unique_ptr<RigidIntegrator>(XmlSerializer::clone(integrator)));
        std::vector<Vec3> expected = (bodies ? brownian : langevin).getPositions();
        expected[4] = (bodies ? langevin : brownian).getPositions()[4];
        EXPECT_LT(computeRelativeError(subtractVectors(actual.getPositions(), scene.positions),
                                       subtractVectors(expected, scene.positions)),
                  GetParam().getTolerance());
        EXPECT_EQ(degreesOfFreedom, bodies ? 3 : 6);
        EXPECT_NEAR(actual.getKineticEnergy() /
                        (bodies ? particleEnergy : langevin.getKineticEnergy() - particleEnergy),
                    1, GetParam().getTolerance());
    }
}

TEST_P(Integrators, AxisFactors) {
    Scene scene;
    scene.force->addParticleFriction({{scene.addParticle({})}, {4}});
    auto* externalForce = new OpenMM::CustomExternalForce("-(x + y + z)");
    externalForce->addParticle(0);
    scene.system.addForce(externalForce);
    DiffusionGrid grid(FixedGrid(createPointDensity({}, 1), Boundary::Clamped));
    grid.axisFactors = {0.5, 1, 2};
    EXPECT_TRUE(
        isRejected([&] { RigidBrownianIntegrator(0, 1).addDiffusionGrid(grid); }, {"list particles"}));
    grid.particles = {0};
    for (const Dynamics dynamics : {Dynamics::Brownian, Dynamics::Langevin}) {
        const auto integrator = createIntegrator(dynamics, 0.25, 0);
        dynamic_cast<RigidThermalIntegrator&>(*integrator).addDiffusionGrid(grid);
        const auto context = scene.createContext(GetParam(), *integrator);
        integrator->step(1);
        for (int axis = 0; axis < 3; axis++) {
            const double factor = grid.axisFactors[axis];
            const double expected =
                dynamics == Dynamics::Brownian ? 0.25 * factor / 40 : 0.025 * 0.25 / (1 + 0.5 / factor);
            EXPECT_NEAR(getPositions(*context)[0][axis] / expected, 1, GetParam().getTolerance());
        }
    }
}

TEST_P(Integrators, DiffusionFarFromOrigin) {
    constexpr double Translation = 1e-4;
    constexpr double Rotation = 2e-5;
    Matrix6 diffusion{};
    for (size_t i = 0; i < 6; i++)
        diffusion[7 * i] = i < 3 ? Translation : Rotation;
    Scene scene;
    const int type =
        scene.force->addBodyType({14000, diagonalMatrix(14000, 14000, 14000), diffusion, RoomTemperature});
    for (int i = 0; i < 1000; i++)
        scene.addBody(type, {1000, -1000, 1000});
    const auto integrator = createIntegrator(Dynamics::Brownian, 0.2);
    const auto context = scene.createContext(GetParam(), *integrator);
    integrator->step(200);
    const BodyState state = getBodyState(*context, false);
    Average squaredDisplacement;
    Average rotation;
    for (size_t i = 0; i < state.positions.size(); i++) {
        squaredDisplacement.add(std::pow(computeLength(state.positions[i] - Vec3(1000, -1000, 1000)), 2));
        rotation.add(1 - toEigen(state.rotations[i]).trace() / 3);
    }
    EXPECT_TRUE(squaredDisplacement.isNear(6 * Translation * 40));
    EXPECT_TRUE(rotation.isNear(-std::expm1(-2 * Rotation * 40)));
    integrator->setStepSize(1e-5);
    if (GetParam().precision == "single")
        EXPECT_TRUE(isRejected([&] { integrator->step(1); }, {"Body 0", "from the origin", "mixed"}));
    else
        integrator->step(1);
}

TEST_P(Integrators, TemperatureGridScope) {
    Scene scene;
    scene.addParticle({});
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    RigidBrownianIntegrator integrator(0, 1);
    integrator.setTemperatureGrid({createPointDensity({}, RoomTemperature), Boundary::Clamped});
    integrator.setTemperatureGridActsOnBodies(false);
    EXPECT_FALSE(std::unique_ptr<RigidBrownianIntegrator>(XmlSerializer::clone(integrator))
                     ->getTemperatureGridActsOnBodies());
    const auto context = scene.createContext(GetParam(), integrator);
    integrator.step(1);
    const std::vector<Vec3> moved = getPositions(*context);
    EXPECT_NE(moved[0], scene.positions[0]);
    EXPECT_LT(computeLength(moved[1] - scene.positions[1]), 1e-6);
    integrator.clearTemperatureGrid();
    integrator.step(1);
    EXPECT_EQ(getPositions(*context)[0], moved[0]);
}

TEST_P(Integrators, RestartWithAllSettings) {
    for (const Dynamics dynamics : AllDynamics)
        for (const bool isFused : {true, false}) {
            Scene scene;
            buildFullScene(scene, isFused);
            const auto integrator = createIntegrator(dynamics, 0.01);
            applyAllSettings(*integrator, !isFused);
            const auto context = scene.createContext(GetParam(), *integrator);
            integrator->step(4);
            std::stringstream checkpoint;
            context->createCheckpoint(checkpoint);
            integrator->step(7);

            const std::unique_ptr<OpenMM::System> system(XmlSerializer::clone(scene.system));
            const std::unique_ptr<RigidIntegrator> copy(XmlSerializer::clone(*integrator));
            const auto restarted = GetParam().createContext(*system, *copy);
            restarted->loadCheckpoint(checkpoint);
            copy->step(3);
            copy->step(4);
            EXPECT_EQ(getPositions(*restarted), getPositions(*context))
                << std::to_underlying(dynamics) << isFused;
        }
}

TEST_P(Integrators, StepBatchingInvariance) {
    // On a GPU, a long call works on copies of the particles in spatial order.
    Random random(6);
    Scene scene;
    scene.force->addFixedPotential({"a", random.drawGrid({9, 9, 9}, random.drawSteps(0.5))});
    scene.force->addFixedPotential({"b", random.drawGrid({9, 9, 9}, random.drawSteps(0.5))});
    scene.addParticle({}, 0);
    scene.scatterParticles("a", 1001, 2, random);
    scene.scatterParticles("b", 300, 2, random);
    scene.roundPositions();
    for (const Dynamics dynamics : {Dynamics::Brownian, Dynamics::Langevin}) {
        const auto run = [&](const Backend& backend, int calls) {
            const auto integrator = createIntegrator(dynamics, 0.01);
            const auto context = scene.createContext(backend, *integrator);
            context->setVelocitiesToTemperature(RoomTemperature, 1);
            for (int call = 0; call < calls; call++)
                integrator->step(12 / calls);
            return subtractVectors(getPositions(*context), scene.positions);
        };
        EXPECT_EQ(run(GetParam(), 1), run(GetParam(), 12));
        EXPECT_LT(computeRelativeError(run(GetParam(), 2), run(Backend::getReference(), 1)),
                  GetParam().getTolerance());
    }
}

TEST_P(Integrators, ParticleKineticEnergy) {
    Random random(2);
    Scene scene;
    scene.addParticle({}, 0);
    scene.scatterParticles("a", 20001, 2, random);
    RigidLangevinIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    context->setVelocitiesToTemperature(RoomTemperature, 1);
    const State state = context->getState(State::Velocities | State::Energy);
    double expected = 0;
    for (int i = 0; i < scene.system.getNumParticles(); i++)
        expected +=
            scene.system.getParticleMass(i) * state.getVelocities()[i].dot(state.getVelocities()[i]) / 2;
    EXPECT_NEAR(state.getKineticEnergy() / expected, 1, 1e-6);
}

TEST_P(Integrators, MobilityUnderLoad) {
    // At zero temperature. A pinned body has the inverse of the free block of its friction tensor.
    Random random(1);
    const BodyType type = createCoupledType(random);
    const Matrix6d friction = (toEigen(type.getDiffusion()) / RoomKT).inverse();
    Vector6d load;
    load << 3, -1, 2, 1, 2, -2;
    for (const Dynamics dynamics : {Dynamics::Brownian, Dynamics::Langevin}) {
        Scene scene;
        scene.force->addBodyType(type);
        const auto integrator = createIntegrator(dynamics, dynamics == Dynamics::Brownian ? 0.05 : 0.002, 0);
        for (int pins = 0; pins < 4; pins++)
            integrator->setBodyControl(
                scene.addBody(0, {}),
                {(pins & 1) != 0, (pins & 2) != 0, toVec3(load.head<3>()), toVec3(load.tail<3>())});
        const auto context = scene.createContext(GetParam(), *integrator);
        // The first picosecond brings a body with inertia to its terminal velocity.
        integrator->step(dynamics == Dynamics::Brownian ? 0 : 500);
        const BodyState start = getBodyState(*context);
        integrator->step(dynamics == Dynamics::Brownian ? 20 : 500);
        const BodyState state = getBodyState(*context);
        for (int pins = 0; pins < 4; pins++) {
            const Eigen::AngleAxisd rotation(toEigen(state.rotations[pins]) *
                                             toEigen(start.rotations[pins]).transpose());
            Vector6d displacement;
            displacement << toEigen(state.positions[pins] - start.positions[pins]),
                rotation.angle() * rotation.axis();
            Vector6d expected = pins == 0 ? Vector6d(friction.inverse() * load) : Vector6d::Zero();
            if (const int free = pins == 1 ? 3 : 0; pins == 1 || pins == 2)
                expected.segment<3>(free) =
                    friction.block<3, 3>(free, free).inverse() * load.segment<3>(free);
            // The body rotates by about 0.005 radians, and its mobility with it.
            EXPECT_LT((displacement - expected).norm(), 0.02 * expected.norm() + 1e-6)
                << std::to_underlying(dynamics) << " " << pins;
        }
    }
}

TEST_P(Integrators, LangevinAtExtremeFriction) {
    Random random(2);
    Scene scene;
    scene.force->addBodyType(
        {100, diagonalMatrix(8, 11, 14), diagonalMatrix({1e-12, 1e-9, 1}, {1e-12, 1e-3, 1e-6}), 300});
    scene.scatterBodies(500, 2, random);
    RigidLangevinIntegrator integrator(RoomTemperature, 0.05);
    integrator.setRandomNumberSeed(1);
    const auto context = scene.createContext(GetParam(), integrator);
    context->setVelocitiesToTemperature(RoomTemperature, 1);
    integrator.step(100);
    EXPECT_EQ(integrator.getNumDegreesOfFreedom(), 3000);
    EXPECT_NEAR(integrator.computeSystemTemperature() / RoomTemperature, 1, 5 * std::sqrt(2.0 / 3000));
}

TEST_P(Integrators, SlowForceGroups) {
    BodyType type = createPlainType();
    type.addDensity("key", createPointDensity({}, 1));
    Scene scene;
    scene.addBody(scene.force->addBodyType(type), {});
    scene.force->addParticleSet({"key", {scene.addParticle({}, 100)}, {1}});
    scene.force->addFixedPotential(
        {"key", tabulateGrid({9, 9, 9}, diagonalMatrix(1, 1, 1), [](Vec3 p) { return -100 * p[0]; })});
    scene.force->setGridGridForceGroup(5);
    RigidVerletIntegrator integrator(0.01);
    integrator.setSlowForceGroups(1 << 5, 4);
    const auto context = scene.createContext(GetParam(), integrator);
    for (int step = 1; step <= 9; step++) {
        integrator.step(1);
        const State state = context->getState(State::Velocities | State::Forces | State::Energy);
        const int kicks = (step + 3) / 4;
        EXPECT_NEAR(getBodyState(*context).velocities[0][0], 0.04 * kicks, 1e-5);
        EXPECT_NEAR(state.getVelocities()[4][0], 0.01 * step, 1e-5);
        EXPECT_NEAR(state.getForces()[4][0], 100, 1e-3);
        EXPECT_NEAR(
            (state.getForces()[0] + state.getForces()[1] + state.getForces()[2] + state.getForces()[3])[0],
            100, 1e-3);
        // Leapfrog is exact for a constant force, and starts with an offset of half a kick.
        if (step % 4 == 0) {
            EXPECT_NEAR(state.getKineticEnergy() + state.getPotentialEnergy(),
                        50 * (0.02 * 0.02 + 0.005 * 0.005), 1e-3);
        }
    }
    EXPECT_NEAR(getBodyState(*context, true, false, 1).forces[0][0], 0, 1e-6);
}

TEST_P(Integrators, RigidThermalVelocities) {
    Random random(3);
    Scene scene;
    scene.force->addBodyType(createPlainType());
    for (int i = 0; i < 300; i++)
        scene.addAtomBody(0, random.drawPoint(3), 10, 0, random);
    RigidLangevinIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    context->setVelocitiesToTemperature(RoomTemperature, 5);
    const State state = context->getState(State::Velocities | State::Energy);
    const BodyState bodies = getBodyState(*context);
    std::vector<Vec3> rigid;
    rigid.reserve(scene.positions.size());
    for (size_t i = 0; i < scene.positions.size(); i++)
        rigid.push_back(bodies.velocities[i / 10] + bodies.angularVelocities[i / 10].cross(
                                                        scene.positions[i] - bodies.positions[i / 10]));
    EXPECT_LT(computeRelativeError(state.getVelocities(), rigid), 1e-5);
    EXPECT_NEAR(state.getKineticEnergy() / (900 * RoomKT), 1, 5 * std::sqrt(2.0 / 1800));
}

TEST(Validation, CompoundMemberWithoutContext) {
    Scene scene;
    scene.addParticle({});
    OpenMM::CompoundIntegrator compound;
    compound.addIntegrator(new RigidBrownianIntegrator(RoomTemperature, 0.01));
    auto context = scene.createContext(Backend::getReference(), compound);
    context->reinitialize(true);
    compound.step(1);
    context.reset();
    EXPECT_TRUE(isRejected([&] { compound.getIntegrator(0).step(1); }, {"not bound"}));
}

TEST(Validation, IntegratorSettings) {
    RigidLangevinIntegrator integrator(RoomTemperature, 0.01);
    EXPECT_TRUE(isRejected(
        [&] { integrator.setTemperatureGrid({createPointDensity({}, -1), Boundary::Clamped}); }, {"-1"}));
    EXPECT_TRUE(isRejected(
        [&] { integrator.setTemperatureGrid({createPointDensity({}, 1), Boundary::Zero}); }, {"Zero"}));
    EXPECT_TRUE(isRejected(
        [&] { integrator.addDiffusionGrid(DiffusionGrid({createPointDensity({}, 0), Boundary::Clamped})); },
        {"Diffusion grid 0", "positive"}));
    EXPECT_TRUE(isRejected([&] { integrator.setSlowForceGroups(2, 0); }, {"interval"}));
    EXPECT_TRUE(isRejected([&] { integrator.setBodyControl(0, {false, false, {NAN, 0, 0}, {}}); },
                           {"Body 0", "finite"}));
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    const auto context = Backend::getReference().createContext(scene.system, integrator);
    EXPECT_TRUE(isRejected([&] { context->setVelocitiesToTemperature(300); }, {"set the positions"}));
    EXPECT_TRUE(isRejected([&] { integrator.setBodyControl(1, {}); }, {"index is 1"}));
    for (int i = 0; i < 2; i++)
        integrator.addDiffusionGrid(DiffusionGrid({createPointDensity({}, 1), Boundary::Clamped}));
    EXPECT_TRUE(isRejected([&] { integrator.step(1); }, {"both apply to body 0"}));
}

} // namespace GridBodyPlugin
