// Integration with OpenMM: force groups, updates, other forces and built-in integrators.

#include "Scene.h"

namespace GridBodyPlugin {

BACKEND_SUITE(WithOpenMM);

namespace {

Result addResults(Result a, const Result& b) {
    a.energy += b.energy;
    for (size_t i = 0; i < a.forces.size(); i++)
        a.forces[i] += b.forces[i];
    return a;
}

} // namespace

TEST_P(WithOpenMM, TwoForces) {
    Random random(1);
    const std::array grids{random.drawGrid({5, 9, 7}, random.drawSteps(0.5)),
                           random.drawGrid({12, 4, 6}, random.drawSteps(0.6))};
    const BodyType type = random.drawType({"key"});
    const auto run = [&](const std::vector<std::pair<int, double>>& maps, int groups = -1) {
        Random positionRandom(2);
        Scene scene;
        scene.force->addBodyType(type);
        scene.scatterBodies(1, 0.5, positionRandom);
        scene.scatterParticles("key", 20, 1, positionRandom);
        for (const auto& [index, scale] : maps) {
            auto* force = new GridBodyForce(*scene.force);
            force->setForceGroup(index + 1);
            force->addFixedPotential({"key", grids[index], scale});
            scene.system.addForce(force);
        }
        scene.system.removeForce(0);
        RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
        const auto context = scene.createContext(GetParam(), integrator);
        EXPECT_EQ(getBodyState(*context).positions.size(), 1);
        return evaluate(*context, groups);
    };
    const double tolerance = GetParam().getTolerance();
    const Result first = run({{0, 1}});
    const Result second = run({{1, 1}});
    const Result withoutMap = run({{0, 0}});
    EXPECT_TRUE(areEqualWithin(run({{0, 1}, {1, 1}}), addResults(first, second), tolerance));
    EXPECT_TRUE(areEqualWithin(run({{1, 1}, {0, 1}}), addResults(first, second), tolerance));
    EXPECT_TRUE(areEqualWithin(run({{0, 1}, {1, 0}}), addResults(first, withoutMap), tolerance));
    EXPECT_TRUE(areEqualWithin(run({{0, 0}, {1, 1}}), addResults(withoutMap, second), tolerance));
    EXPECT_TRUE(areEqualWithin(run({{0, 1}, {1, 1}}, 1 << 2), second, tolerance));
}

TEST_P(WithOpenMM, UpdateParametersInContext) {
    Random random(3);
    Scene scene;
    buildMixture(scene, 8, 30, 0.8, random);
    GridBodyForce& force = *scene.force;
    OpenMM::VerletIntegrator integrator(0.001);
    const auto context = scene.createContext(GetParam(), integrator);
    const std::vector<std::function<void()>> edits{
        [&] { force.setFixedPotentialParameters(0, {"a", force.getFixedPotentialParameters(0).grid, -2}); },
        [&] {
            force.setFixedPotentialParameters(0, {"a", random.drawGrid({4, 12, 6}, random.drawSteps(0.4))});
        },
        [&] { force.setBodyType(0, random.drawType({"a", "c"})); },
        [&] { force.setParticleSetParameters(0, {"c", {33, 35, 40}, {1, -2, 3}}); },
        [&] { force.addFixedPotential({"c", random.drawGrid({6, 6, 6}, random.drawSteps(0.4))}); },
        [&] { force.setPairRule(GridBodyForce::OneWay); },
        [&] { force.setInterpolation(GridBodyForce::Linear); },
        [&] { force.setBodyType(1, random.drawType({"a"})); },
        [&] { force.setFixedPotentialParameters(0, {"a", force.getFixedPotentialParameters(0).grid, 0}); }};
    for (size_t i = 0; i < edits.size(); i++) {
        const Result before = evaluate(*context);
        edits[i]();
        EXPECT_EQ(evaluate(*context).energy, before.energy) << i;
        force.updateParametersInContext(*context);
        EXPECT_NE(evaluate(*context).energy, before.energy) << i;
        EXPECT_TRUE(areEqualWithin(evaluate(*context), scene.evaluate(GetParam()), GetParam().getTolerance()))
            << i;
    }

    const double energy = evaluate(*context).energy;
    force.addParticleSet({"a", {1000}, {1}});
    EXPECT_TRUE(isRejected([&] { force.updateParametersInContext(*context); }, {"Particle set 1", "1000"}));
    force.setParticleSetParameters(1, {"a", {}, {}});
    force.addBody(0, {0, 1, 2, 3});
    EXPECT_TRUE(isRejected([&] { force.updateParametersInContext(*context); }, {"number of bodies"}));
    EXPECT_EQ(evaluate(*context).energy, energy);
}

TEST_P(WithOpenMM, ParticleReordering) {
    if (GetParam().precision.empty())
        GTEST_SKIP() << "Only the GPU platforms reorder particles.";
    // Bodies of two types, and particles of many weights, that OpenMM cannot tell apart and so swaps.
    Random random(4);
    Scene scene;
    buildMixture(scene, 24, 60, 2.2, random);
    scene.force->setPairRule(GridBodyForce::OneWay);
    scene.force->addBodyExclusion(0, 5);
    scene.force->addParticleDiffusion({{96, 97}, {0, 0}, RoomTemperature});
    scene.system.setDefaultPeriodicBoxVectors({4.5, 0, 0}, {0, 4.5, 0}, {0, 0, 4.5});
    auto* nonbonded = new OpenMM::NonbondedForce();
    nonbonded->setNonbondedMethod(OpenMM::NonbondedForce::CutoffPeriodic);
    nonbonded->setForceGroup(1);
    for (int i = 0; i < scene.system.getNumParticles(); i++)
        nonbonded->addParticle(0, 0.1, i < 96 ? 0 : 1e-9);
    scene.system.addForce(nonbonded);

    RigidBrownianIntegrator integrator(RoomTemperature, 0.002);
    integrator.setRandomNumberSeed(1);
    integrator.setFriction(200);
    const auto context = scene.createContext(GetParam(), integrator);
    const std::vector<Vec3> start = scene.positions;
    for (int round = 0; round < 3; round++) {
        integrator.step(700);
        scene.positions = getPositions(*context);
        OpenMM::VerletIntegrator other(0.001);
        const Result expected = evaluate(*scene.createContext(Backend::getReference(), other), 1);
        EXPECT_TRUE(areEqualWithin(evaluate(*context, 1), expected, GetParam().getTolerance()));
    }
    for (int i = 0; i < 96; i++)
        EXPECT_NEAR(computeLength(scene.positions[i] - scene.positions[i / 4 * 4]),
                    computeLength(start[i] - start[i / 4 * 4]), 1e-5);
    for (int i = 96; i < 156; i++)
        EXPECT_EQ(computeLength(scene.positions[i] - start[i]) < 1e-5, i < 98) << i;
}

TEST_P(WithOpenMM, BuiltInIntegratorConstraints) {
    for (const bool constrained : {false, true}) {
        Random random(5);
        Scene scene;
        scene.force->addBodyType(random.drawType({"key"}));
        for (const double x : {0.0, 0.6})
            scene.addBody(0, {x, 0, 0}, random.drawRotation(), constrained);
        OpenMM::VerletIntegrator integrator(0.002);
        const auto context = scene.createContext(GetParam(), integrator);
        if (!constrained) {
            EXPECT_TRUE(
                isRejected([&] { integrator.step(1); }, {"Body 0", "RigidBrownianIntegrator", "constr"}));
            continue;
        }
        const OpenMM::State start = context->getState(OpenMM::State::Energy);
        integrator.step(200);
        const OpenMM::State end = context->getState(OpenMM::State::Energy);
        EXPECT_GT(end.getKineticEnergy(), 0.5);
        EXPECT_NEAR(end.getKineticEnergy() + end.getPotentialEnergy(),
                    start.getKineticEnergy() + start.getPotentialEnergy(), 0.01 * end.getKineticEnergy());
    }
}

TEST_P(WithOpenMM, BodiesAreMolecules) {
    Scene scene;
    scene.addBody(scene.force->addBodyType(createPlainType()), {});
    scene.addParticle({});
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    const std::vector<std::vector<int>> expected{{0, 1, 2, 3}, {4}};
    EXPECT_EQ(scene.createContext(GetParam(), integrator)->getMolecules(), expected);
}

} // namespace GridBodyPlugin
