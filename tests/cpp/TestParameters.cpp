// Expressions, global parameters, and the parts of the energy.

#include "Scene.h"

using OpenMM::State;

namespace GridBodyPlugin {

BACKEND_SUITE(Parameters);

namespace {

void buildScaledScene(Scene& scene, int numParticles) {
    Random random(1);
    buildMixture(scene, 7, 20, 0.8, random);
    GridBodyForce& force = *scene.force;
    force.addGlobalParameter("lambda", 0.6);
    force.addGlobalParameter("shift", 0.2);
    force.setKeyScale("a", "lambda");
    for (const std::string key : {"a", "b"}) {
        scene.scatterParticles(key, numParticles, 1, random);
        const int index = force.getNumParticleSets() - 1;
        ParticleSet set = force.getParticleSetParameters(index);
        set.expression = key == "a" ? "p*sin(value+shift)*lambda + q*value^2" : "exp(-z*p); z=value*shift";
        for (const char* name : {"p", "q"})
            for (int i = 0; i < numParticles; i++)
                set.parameters[name].push_back(random.drawUniform(0.5, 2));
        force.setParticleSetParameters(index, set);
    }
    force.addEnergyParameterDerivative("shift");
    force.addEnergyParameterDerivative("lambda");
    scene.roundPositions();
}

} // namespace

TEST_P(Parameters, ExpressionClosedForm) {
    for (const auto method : {GridBodyForce::Linear, GridBodyForce::Cubic})
        for (const bool onBody : {true, false}) {
            // The distance from a plane. The grid ends at x = 2, and is zero on the plane.
            const Grid distance =
                tabulateGrid({9, 9, 9}, diagonalMatrix(0.5, 0.5, 0.5), [](Vec3 p) { return p[0]; });
            Scene scene;
            scene.force->setInterpolation(method);
            ParticleSet set{
                "distance", {}, {1, 2, 1, 1}, "k*(value-radius)^2", {{"radius", {0.2, 0.3, 0.4, 0.5}}}};
            for (const double x : {0.0, 1.4, 2.1, 30.0})
                set.particles.push_back(scene.addParticle({x, 0.1, 0.2}));
            scene.force->addGlobalParameter("k", 3);
            scene.force->addParticleSet(set);
            BodyType type = createPlainType();
            type.addPotential("distance", distance);
            if (onBody)
                scene.addBody(scene.force->addBodyType(type), {});
            else
                scene.force->addFixedPotential({"distance", distance});
            Result result = scene.evaluate(GetParam());
            result.forces.resize(4);
            EXPECT_TRUE(areEqualWithin(result, {3 * 0.04 + 6 * 1.21, {{1.2, 0, 0}, {-13.2, 0, 0}, {}, {}}},
                                       GetParam().getTolerance()));
        }
}

TEST_P(Parameters, ExpressionsAndScales) {
    for (const int numParticles : {5, 700}) {
        Scene scene;
        buildScaledScene(scene, numParticles);
        const Result expected = scene.evaluate(Backend::getReference());
        EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected, GetParam().getTolerance()));
        const std::unique_ptr<OpenMM::System> copy(OpenMM::XmlSerializer::clone(scene.system));
        OpenMM::VerletIntegrator integrator(0.001);
        const auto context = Backend::getReference().createContext(*copy, integrator);
        context->setPositions(scene.positions);
        EXPECT_EQ(evaluate(*context).forces, expected.forces);
        EXPECT_EQ(context->getState(State::ParameterDerivatives).getEnergyParameterDerivatives().size(), 2);
    }
}

TEST_P(Parameters, DerivativesMatchFiniteDifferences) {
    Scene scene;
    buildScaledScene(scene, 30);
    OpenMM::VerletIntegrator first(0.001);
    OpenMM::VerletIntegrator second(0.001);
    const auto context = scene.createContext(GetParam(), first);
    const auto reference = scene.createContext(Backend::getReference(), second);
    for (const double value : {0.0, 0.7})
        for (const char* name : {"lambda", "shift"}) {
            double expected = 0;
            for (const double sign : {-1, 1, 0}) {
                reference->setParameter(name, value + sign * 1e-5);
                expected += sign * evaluate(*reference).energy / 2e-5;
            }
            context->setParameter(name, value);
            const State state = context->getState(State::ParameterDerivatives);
            EXPECT_NEAR(state.getEnergyParameterDerivatives().at(name), expected,
                        std::max(GetParam().getTolerance(), 1e-7) * std::max(1.0, std::abs(expected)))
                << name << value;
            EXPECT_TRUE(areEqualWithin(evaluate(*context), evaluate(*reference), GetParam().getTolerance()));
        }
}

TEST_P(Parameters, EnergyByKeyAndByBody) {
    // In uniform potentials, an energy is an amount times the potential. Both keys sample one fixed grid.
    const Grid unitPotential = tabulateGrid({8, 8, 8}, diagonalMatrix(1, 1, 1), [](Vec3) { return 1; });
    BodyType source = createPlainType();
    source.addPotential("a", unitPotential);
    BodyType probe = createPlainType();
    probe.addDensity("a", createPointDensity({}, 2));
    probe.addDensity("b", createPointDensity({}, 3));
    Scene scene;
    scene.addBody(scene.force->addBodyType(source), {});
    scene.addBody(scene.force->addBodyType(probe), {});
    scene.force->addFixedPotential({"a", unitPotential, 10});
    scene.force->addFixedPotential({"b", unitPotential, 100});
    scene.force->addParticleSet({"a", {scene.addParticle({})}, {5}});
    scene.force->addGlobalParameter("lambda", 0.5);
    scene.force->setGridGridForceGroup(4);
    for (const double scale : {1.0, 0.5}) {
        scene.force->setKeyScale("a", scale == 1 ? "" : "lambda");
        OpenMM::VerletIntegrator integrator(0.001);
        const auto context = scene.createContext(GetParam(), integrator);
        EXPECT_NEAR(evaluate(*context, 1 << 4).energy, scale * (2 + 20) + 300, 1e-3);
        EXPECT_NEAR(evaluate(*context, 1).energy, scale * (5 + 50), 1e-3);
        const std::map<std::string, double> byKey = scene.force->getEnergyByKey(*context);
        EXPECT_NEAR(byKey.at("a"), scale * (2 + 20 + 5 + 50), 1e-3);
        EXPECT_NEAR(byKey.at("b"), 300, 1e-3);
        const std::vector<double> byBody = scene.force->getEnergyByBody(*context);
        EXPECT_NEAR(byBody.at(0), scale * (1 + 5), 1e-3);
        EXPECT_NEAR(byBody.at(1), scale * (1 + 20) + 300, 1e-3);
    }
}

TEST(Validation, ExpressionsAndParameters) {
    Scene scene;
    GridBodyForce& force = *scene.force;
    scene.addParticle({});
    EXPECT_TRUE(
        isRejected([&] { force.addParticleSet({"key", {0}, {1}, "value+"}); }, {"set 0", "'value+'"}));
    EXPECT_TRUE(
        isRejected([&] { force.addParticleSet({"key", {0}, {1}, "p", {{"p", {1, 2}}}}); }, {"2 'p' values"}));
    EXPECT_TRUE(isRejected([&] { force.setKeyScale("key", "lambda"); }, {"'lambda'", "addGlobalParameter"}));
    EXPECT_TRUE(isRejected([&] { force.addEnergyParameterDerivative("lambda"); }, {"'lambda'"}));
    force.addParticleSet({"key", {0}, {1}, "value*radius"});
    EXPECT_TRUE(isRejected([&] { scene.evaluate(Backend::getReference()); }, {"set 0", "'radius'"}));
    force.addGlobalParameter("radius", 1);
    force.setKeyScale("kye", "radius");
    EXPECT_TRUE(isRejected([&] { scene.evaluate(Backend::getReference()); }, {"'kye'"}));
}

} // namespace GridBodyPlugin
