// The pose evaluator, site sets and the settings of each key.

#include "Scene.h"
#include "gridbody/internal/force/SystemQueries.h"

namespace GridBodyPlugin {

BACKEND_SUITE(Poses);

namespace {

PoseEvaluator createEvaluator(const GridBodyForce& force, const std::vector<int>& types,
                              const Backend& backend) {
    std::map<std::string, std::string> properties;
    if (!backend.precision.empty())
        properties["Precision"] = backend.precision;
    return {force, types, OpenMM::Platform::getPlatformByName(backend.platform), properties};
}

/** Create a type with one site at its origin and the potential `slope` times x. */
BodyType createSlopeType(double weight, double slope) {
    BodyType type = createPlainType();
    type.addSites("key", {{Vec3()}, {weight}});
    type.addPotential("key", tabulateGrid({9, 9, 9}, diagonalMatrix(1, 1, 1),
                                          [&](Vec3 point) { return slope * point[0]; }));
    return type;
}

const Matrix3 Identity = diagonalMatrix(1, 1, 1);

} // namespace

TEST_P(Poses, PairRulesMatchClosedForms) {
    GridBodyForce force;
    force.addBodyType(createSlopeType(2, 3));
    force.addBodyType(createSlopeType(5, 7));
    force.addGlobalParameter("scale", 1);
    // With the second body at x, the two directions give 2 * 7 * (-x) and 5 * 3 * x.
    for (const auto& [rule, slope] : {std::pair(GridBodyForce::Symmetric, 0.5),
                                      {GridBodyForce::OneWay, -14.0},
                                      {GridBodyForce::Sum, 1.0}}) {
        force.setInteraction("key", {.pairRule = rule, .scaleParameter = "scale"});
        const std::unique_ptr<GridBodyForce> copy(OpenMM::XmlSerializer::clone(force));
        PoseEvaluator evaluator = createEvaluator(*copy, {0, 1}, GetParam());
        evaluator.setParameter("scale", 2);
        const PoseEvaluation result =
            evaluator.evaluate({{}, {0.5, 0, 0}, {}, {-1.25, 0, 0}}, std::vector(4, Identity));
        const double tolerance = 30 * GetParam().getTolerance();
        EXPECT_NEAR(result.energies[0], 2 * slope * 0.5, tolerance);
        EXPECT_NEAR(result.energies[1], 2 * slope * -1.25, tolerance);
        EXPECT_NEAR(result.forces[3][0], -2 * slope, tolerance);
    }
}

TEST_P(Poses, ReplicasMatchAContext) {
    Random random(1);
    Scene scene;
    buildMixture(scene, 6, 0, 1, random);
    scene.setBox({Vec3(5, 0, 0), Vec3(1, 6, 0), Vec3(0, -1, 7)});
    std::vector<int> types(6);
    for (int body = 0; body < 6; body++)
        types[body] = scene.force->getBodyParameters(body).type;
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    integrator.setRandomNumberSeed(1);
    const auto context = scene.createContext(Backend::getReference(), integrator);
    BodyState expected;
    std::vector<double> energies;
    for (int replica = 0; replica < 3; replica++) {
        integrator.step(20);
        const BodyState state = getBodyState(*context);
        std::ranges::copy(state.rotations, std::back_inserter(expected.rotations));
        for (const auto member : {&BodyState::positions, &BodyState::forces, &BodyState::torques})
            std::ranges::copy(state.*member, std::back_inserter(expected.*member));
        energies.push_back(evaluate(*context).energy);
    }

    PoseEvaluator evaluator = createEvaluator(*scene.force, types, GetParam());
    evaluator.setPeriodicBox(getBox(getContextImpl(*context)));
    const PoseEvaluation actual = evaluator.evaluate(expected.positions, expected.rotations);
    EXPECT_LT(computeRelativeError(actual.torques, expected.torques), GetParam().getTolerance());
    for (int replica = 0; replica < 3; replica++)
        EXPECT_TRUE(areEqualWithin({actual.energies[replica], actual.forces},
                                   {energies[replica], expected.forces}, GetParam().getTolerance()));
}

TEST_P(Poses, EnergySaturation) {
    GridBodyForce force;
    force.addBodyType(createSlopeType(1, -1e12));
    force.setPairRule(GridBodyForce::OneWay);
    PoseEvaluator evaluator = createEvaluator(force, {0, 0}, GetParam());
    const std::vector<Vec3> positions{{}, {1, 0, 0}, {}, {50, 0, 0}};
    const PoseEvaluation result = evaluator.evaluate(positions, std::vector(4, Identity), false);
    EXPECT_EQ(result.energies, (std::vector{PoseEvaluator::SaturatedEnergy, 0.0}));
    EXPECT_TRUE(result.forces.empty());
    EXPECT_TRUE(isRejected([&] { evaluator.evaluate(positions, std::vector(4, Identity)); }, {"Body 0"}));
    EXPECT_TRUE(isRejected([&] { evaluator.evaluate({{}}, {Identity}); }, {"multiple of 2"}));
    EXPECT_TRUE(isRejected([&] { evaluator.evaluate({{}, {}}, {Identity, diagonalMatrix(1, 1, -1)}); },
                           {"rotation 1"}));
}

TEST_P(Poses, PerKeyInterpolation) {
    const auto computeEnergies = [&](const Backend& backend,
                                     GridBodyForce::Interpolation defaultInterpolation, bool hasOwnSetting) {
        Random random(2);
        Scene scene;
        buildMixture(scene, 6, 40, 0.8, random);
        scene.scatterParticles("b", 40, 0.8, random);
        scene.force->addFixedPotential({"b", random.drawGrid({8, 8, 8}, random.drawSteps(0.4))});
        scene.force->setInterpolation(defaultInterpolation);
        if (hasOwnSetting)
            scene.force->setInteraction("a", {.interpolation = GridBodyForce::Linear});
        scene.roundPositions();
        OpenMM::VerletIntegrator integrator(1);
        return scene.force->getEnergyByKey(*scene.createContext(backend, integrator));
    };
    const auto mixed = computeEnergies(GetParam(), GridBodyForce::Cubic, true);
    const auto linear = computeEnergies(Backend::getReference(), GridBodyForce::Linear, false);
    const auto cubic = computeEnergies(Backend::getReference(), GridBodyForce::Cubic, false);
    for (const auto& [key, expected] : {std::pair("a", linear.at("a")), {"b", cubic.at("b")}}) {
        EXPECT_GT(std::abs(linear.at(key) - cubic.at(key)), 0.01);
        EXPECT_NEAR(mixed.at(key), expected, 10 * GetParam().getTolerance());
    }
}

TEST_P(Poses, ChargeCorrections) {
    const auto createConstant = [](double value) {
        return tabulateGrid({9, 9, 9}, Identity, [&](Vec3) { return value; });
    };
    Scene scene;
    for (const bool hasCorrection : {true, false}) {
        BodyType type = createPlainType();
        type.setSolvent({.temperature = RoomTemperature, .dielectric = 78, .viscosity = 1});
        type.addDensity("charge", createPointDensity({}, 2));
        type.addPotential("charge", createConstant(3));
        if (hasCorrection)
            type.addPotential("charge/1", createConstant(5));
        scene.addBody(scene.force->addBodyType(type), {});
    }
    scene.force->addParticleSet({"charge", {scene.addParticle({})}, {7}});
    scene.force->addGlobalParameter("scale", 10);
    scene.force->setKeyScale("charge", "scale");
    OpenMM::VerletIntegrator integrator(1);
    const auto energies = scene.force->getEnergyByKey(*scene.createContext(GetParam(), integrator));
    EXPECT_EQ(energies.size(), 1);
    EXPECT_NEAR(energies.at("charge"), 10 * (2 * (8 + 3) / 2.0 + 7 * (8 + 3)), 1e-3);
}

} // namespace GridBodyPlugin
