// Replicas in one Context are compared with the same replicas in separate Contexts.

#include "Scene.h"

namespace GridBodyPlugin {

BACKEND_SUITE(Replicas);

namespace {

/** The replicas overlap, so any interaction between two of them would change the result. */
testing::AssertionResult matchesSeparateCopies(Scene& scene, int count, const Backend& backend) {
    Random random(count);
    std::vector<Vec3> positions;
    Result expected{.energy = 0, .forces = {}};
    for (int replica = 0; replica < count; replica++) {
        const Vec3 shift = random.drawPoint(0.3);
        for (Vec3& position : scene.positions)
            position += shift;
        scene.roundPositions();
        positions.insert(positions.end(), scene.positions.begin(), scene.positions.end());
        const Result separate = scene.evaluate(Backend::getReference());
        expected.energy += separate.energy;
        expected.forces.insert(expected.forces.end(), separate.forces.begin(), separate.forces.end());
    }
    OpenMM::System system;
    replicateSystem(scene.system, count, system);
    const std::unique_ptr<OpenMM::System> stored(OpenMM::XmlSerializer::clone(system));
    OpenMM::VerletIntegrator integrator(0.001);
    const auto context = backend.createContext(*stored, integrator);
    context->setPositions(positions);
    return areEqualWithin(evaluate(*context), expected, backend.getTolerance());
}

} // namespace

TEST_P(Replicas, ManySmallReplicas) {
    for (const auto rule : {GridBodyForce::Symmetric, GridBodyForce::OneWay}) {
        Random random(1);
        Scene scene;
        scene.force->setPairRule(rule);
        scene.force->addBodyType(random.drawType({"a"}));
        scene.scatterBodies(3, 0.6, random);
        scene.scatterParticles("a", 11, 1, random);
        scene.force->addBodyExclusion(0, 2);
        scene.force->addParticleExclusion(1, 14);
        EXPECT_TRUE(matchesSeparateCopies(scene, 100, GetParam())) << rule;
    }
}

TEST_P(Replicas, BinsAndOversizedBodies) {
    Random random(2);
    Scene scene;
    buildMixture(scene, 270, 500, 6, random);
    BodyType oversized = createPlainType();
    oversized.addDensity("a", random.drawGrid({12, 12, 12}, random.drawSteps(0.3)));
    oversized.addPotential("a", random.drawGrid({12, 12, 12}, random.drawSteps(0.3), 2));
    scene.addBody(scene.force->addBodyType(oversized), {1, 0, 0}, random.drawRotation());
    scene.setBox(diagonalMatrix(14, 15, 16));
    EXPECT_TRUE(matchesSeparateCopies(scene, 3, GetParam()));
}

TEST_P(Replicas, IndependentNoise) {
    constexpr int Count = 2000;
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    scene.force->addParticleDiffusion(
        {.particles = {scene.addParticle({})}, .coefficients = {0.5}, .temperature = RoomTemperature});
    OpenMM::System system;
    replicateSystem(scene.system, Count, system);
    RigidBrownianIntegrator integrator(RoomTemperature, 1);
    integrator.setRandomNumberSeed(5);
    const auto context = GetParam().createContext(system, integrator);
    std::vector<Vec3> start;
    for (int replica = 0; replica < Count; replica++)
        start.insert(start.end(), scene.positions.begin(), scene.positions.end());
    context->setPositions(start);
    integrator.step(1);
    const std::vector<Vec3> displacements = subtractVectors(getPositions(*context), start);
    Average variance;
    std::array<Average, 5> products;
    for (size_t first = 0; first < displacements.size(); first += 10) {
        variance.add(displacements[first + 9][0] * displacements[first + 9][0]);
        for (size_t i = 0; i < products.size(); i++)
            products[i].add(displacements[first + i].dot(displacements[first + 5 + i]));
    }
    EXPECT_TRUE(variance.isNear(1));
    for (const Average& product : products)
        EXPECT_TRUE(product.isNear(0));
}

TEST(ReplicaSettings, PinsLoadsAndDiffusionGrids) {
    constexpr int Count = 3;
    Scene scene;
    const int type = scene.force->addBodyType(createPlainType());
    scene.addBody(type, {});
    scene.addBody(type, {});
    const int particle = scene.addParticle({});
    DiffusionGrid grid(FixedGrid(createPointDensity({}, 2), Boundary::Clamped));
    auto* verlet = new RigidVerletIntegrator(1);
    auto* langevin = new RigidLangevinIntegrator(RoomTemperature, 1);
    auto* brownian = new RigidBrownianIntegrator(RoomTemperature, 1);
    OpenMM::CompoundIntegrator compound;
    compound.addIntegrator(verlet);
    compound.addIntegrator(langevin);
    compound.addIntegrator(brownian);
    compound.addIntegrator(new OpenMM::VerletIntegrator(1));
    verlet->setBodyControl(0, {.pinPosition = true, .force = {}, .torque = {}});
    langevin->addDiffusionGrid(grid);
    grid.bodies = {1};
    grid.particles = {particle};
    brownian->addDiffusionGrid(grid);
    brownian->setBodyControl(1, {.pinPosition = false, .force = {}, .torque = {1, 2, 3}});

    OpenMM::System system;
    replicateSystem(scene.system, Count, system, &compound);
    for (int body = 0; body < 2 * Count; body++) {
        EXPECT_EQ(verlet->getBodyControl(body).pinPosition, body % 2 == 0);
        EXPECT_EQ(brownian->getBodyControl(body).torque, Vec3(1, 2, 3) * (body % 2));
    }
    EXPECT_EQ(verlet->getBodyControls().size(), size_t{Count});
    EXPECT_TRUE(langevin->getDiffusionGridParameters(0).bodies.empty());
    EXPECT_EQ(brownian->getDiffusionGridParameters(0).bodies, (std::vector{1, 3, 5}));
    EXPECT_EQ(brownian->getDiffusionGridParameters(0).particles, (std::vector{8, 17, 26}));
    EXPECT_TRUE(isRejected([&] { replicateIntegratorSettings(compound, Count, 2, 9); }, {"body index is 3"}));
    EXPECT_TRUE(
        isRejected([&] { replicateIntegratorSettings(compound, Count, -1, 9); }, {"bodyCount", "-1"}));
}

TEST(ReplicaErrors, Messages) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    OpenMM::System target;
    EXPECT_TRUE(isRejected([&] { replicateSystem(scene.system, 6000000, target); }, {"6000000", "limit"}));
    EXPECT_TRUE(isRejected([&] { scene.force->addFrameBodies(target, 0, 20000000); }, {"20000000", "limit"}));
    scene.force->setNumReplicas(3);
    EXPECT_TRUE(isRejected([&] { scene.evaluate(Backend::getReference()); }, {"multiple of the 3"}));
    scene.force->setNumReplicas(2);
    EXPECT_TRUE(isRejected([&] { scene.evaluate(Backend::getReference()); }, {"Body 1", "type"}));
    scene.system.addForce(new OpenMM::HarmonicBondForce());
    EXPECT_TRUE(
        isRejected([&] { replicateSystem(scene.system, 2, target); }, {"HarmonicBondForce", "in turn"}));
    EXPECT_EQ(target.getNumParticles(), 0);
}

} // namespace GridBodyPlugin
