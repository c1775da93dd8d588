// The energy and force of each term, against formulas.

#include "Scene.h"

namespace GridBodyPlugin {

BACKEND_SUITE(ClosedForms);

namespace {

/** A field that an interpolation reproduces exactly: linear for Linear, quadratic for Cubic. */
struct ExactField {
    explicit ExactField(GridBodyForce::Interpolation method)
        : curvature(method == GridBodyForce::Cubic ? 1 : 0) {}

    double getValue(const Vec3& p) const {
        return 3 + slope.dot(p) + curvature * (p[0] * p[1] + p[2] * p[2]);
    }
    Vec3 getGradient(const Vec3& p) const { return slope + Vec3(p[1], p[0], 2 * p[2]) * curvature; }
    Grid createGrid(Random& random) const {
        return tabulateGrid({19, 20, 21}, random.drawSteps(0.4), [&](Vec3 p) { return getValue(p); });
    }

    Vec3 slope{1.5, -2, 0.5};
    double curvature;
};

constexpr std::array Methods{GridBodyForce::Linear, GridBodyForce::Cubic};

void expectNear(const Vec3& actual, const Vec3& expected, double tolerance) {
    EXPECT_LT(computeLength(actual - expected), tolerance * computeLength(expected))
        << actual << " for " << expected;
}

} // namespace

TEST_P(ClosedForms, ParticleInObliqueFixedPotential) {
    for (const auto method : Methods) {
        Random random(1);
        const ExactField field(method);
        Scene scene;
        scene.force->setInterpolation(method);
        scene.force->addFixedPotential({"key", field.createGrid(random), 2});
        scene.scatterParticles("key", 20, 1.5, random);
        Result expected{0, {}};
        for (int i = 0; i < 20; i++) {
            const double weight = 2 * scene.force->getParticleSetParameters(0).weights[i];
            expected.energy += weight * field.getValue(scene.positions[i]);
            expected.forces.push_back(field.getGradient(scene.positions[i]) * -weight);
        }
        EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected, GetParam().getTolerance()));
    }
}

TEST_P(ClosedForms, BodyInFixedPotential) {
    for (const auto method : Methods) {
        Random random(2);
        const ExactField field(method);
        const Vec3 site(0.3, -0.2, 0.4);
        const Vec3 position(0.2, 0.5, -0.3);
        const Matrix3d rotation = random.drawRotation();
        BodyType type = createPlainType();
        type.addDensity("key", createPointDensity(site, 1.5));
        Scene scene;
        scene.force->setInterpolation(method);
        scene.addBody(scene.force->addBodyType(type), position, rotation);
        scene.force->addFixedPotential({"key", field.createGrid(random)});

        RigidBrownianIntegrator integrator(RoomTemperature, 1);
        const auto context = scene.createContext(GetParam(), integrator);
        const BodyState state = getBodyState(*context);
        const Vec3 arm = toVec3(rotation * toEigen(site));
        const Vec3 force = field.getGradient(position + arm) * -1.5;
        const double tolerance = GetParam().getTolerance();
        EXPECT_NEAR(evaluate(*context).energy / (1.5 * field.getValue(position + arm)), 1, tolerance);
        expectNear(state.forces[0], force, tolerance);
        expectNear(state.torques[0], arm.cross(force), tolerance);
        expectNear(state.positions[0], position, tolerance);
        EXPECT_TRUE(toEigen(state.rotations[0]).isApprox(rotation, tolerance));
    }
}

TEST_P(ClosedForms, DensityAndParticleInBodyPotential) {
    for (const auto method : Methods) {
        Random random(3);
        const ExactField field(method);
        BodyType source = createPlainType();
        source.addPotential("key", field.createGrid(random));
        BodyType probe = createPlainType();
        probe.addDensity("key", createPointDensity({0.3, 0, 0}, 1.5));
        const Matrix3d rotation = random.drawRotation();
        const Vec3 center(5, 6, 7);
        const std::array<Vec3, 2> arms{Vec3(0.9, 0.1, -0.4), Vec3(-0.5, 0.7, 0.2)};
        const std::array<double, 2> amounts{1.5, -0.5};

        // The only direction is from the later density to the earlier potential. It counts in full.
        Scene scene;
        scene.force->setInterpolation(method);
        scene.force->setPairRule(GridBodyForce::OneWay);
        scene.addBody(scene.force->addBodyType(source), center, rotation);
        scene.addBody(scene.force->addBodyType(probe), center + arms[0] - Vec3(0.3, 0, 0));
        scene.force->addParticleSet({"key", {scene.addParticle(center + arms[1])}, {amounts[1]}});

        double energy = 0;
        std::array<Vec3, 2> forces;
        for (int i = 0; i < 2; i++) {
            const Vec3 local = toVec3(rotation.transpose() * toEigen(arms[i]));
            energy += amounts[i] * field.getValue(local);
            forces[i] = toVec3(rotation * toEigen(field.getGradient(local))) * -amounts[i];
        }
        RigidBrownianIntegrator integrator(RoomTemperature, 1);
        const auto context = scene.createContext(GetParam(), integrator);
        const BodyState state = getBodyState(*context);
        const double tolerance = GetParam().getTolerance();
        EXPECT_NEAR(evaluate(*context).energy / energy, 1, tolerance);
        expectNear(evaluate(*context).forces.back(), forces[1], tolerance);
        expectNear(state.forces[1], forces[0], tolerance);
        expectNear(state.forces[0], -forces[0] - forces[1], tolerance);
        expectNear(state.torques[0], -arms[0].cross(forces[0]) - arms[1].cross(forces[1]), tolerance);
    }
}

TEST_P(ClosedForms, PairRules) {
    // In uniform potentials, each direction's energy is the amount times the potential.
    const auto createType = [](double amount, double potentialValue) {
        BodyType type = createPlainType();
        type.addDensity("key", createPointDensity({}, amount));
        type.addPotential(
            "key", tabulateGrid({8, 8, 8}, diagonalMatrix(1, 1, 1), [&](Vec3) { return potentialValue; }));
        return type;
    };
    Scene scene;
    scene.addBody(scene.force->addBodyType(createType(2, 3)), {});
    scene.addBody(scene.force->addBodyType(createType(5, 7)), {0.5, 0.2, 0});
    EXPECT_NEAR(scene.evaluate(GetParam()).energy, (2 * 7 + 5 * 3) / 2.0, 1e-4);
    scene.force->setPairRule(GridBodyForce::OneWay);
    EXPECT_NEAR(scene.evaluate(GetParam()).energy, 2 * 7, 1e-4);
    scene.force->addBodyExclusion(1, 0);
    EXPECT_EQ(scene.evaluate(GetParam()).energy, 0);
}

TEST_P(ClosedForms, ParticleExclusions) {
    Scene scene;
    for (const double potentialValue : {1.0, 10.0, 100.0}) {
        BodyType type = createPlainType();
        type.addPotential(
            "key", tabulateGrid({8, 8, 8}, diagonalMatrix(1, 1, 1), [&](Vec3) { return potentialValue; }));
        scene.addBody(scene.force->addBodyType(type), {});
    }
    scene.force->addParticleSet({"key", {0}, {1}});
    EXPECT_NEAR(scene.evaluate(GetParam()).energy, 110, 1e-3);
    scene.force->addParticleExclusion(2, 0);
    EXPECT_NEAR(scene.evaluate(GetParam()).energy, 10, 1e-3);
}

TEST_P(ClosedForms, FixedPotentialSumAndTypeFilter) {
    const Grid unitPotential = tabulateGrid({8, 8, 8}, diagonalMatrix(1, 1, 1), [](Vec3) { return 1; });
    Scene scene;
    for (const double amount : {1.0, 10.0}) {
        BodyType type = createPlainType();
        type.addDensity("key", createPointDensity({}, amount));
        scene.addBody(scene.force->addBodyType(type), {});
    }
    scene.force->addParticleSet({"key", {scene.addParticle({})}, {100}});
    scene.force->addFixedPotential({"key", unitPotential, 1});
    for (const double scale : {2.0, 3.0}) {
        FixedPotential typeSpecific("key", unitPotential, scale);
        typeSpecific.types = {1};
        scene.force->addFixedPotential(typeSpecific);
    }
    EXPECT_NEAR(scene.evaluate(GetParam()).energy, 111 + 10 * (2 + 3), 1e-3);
    scene.force->addParticleSet({"KEY", {8}, {1}});
    EXPECT_TRUE(isRejected([&] { scene.evaluate(GetParam()); }, {"Particle set 1", "'KEY'", "'key'"}));
    scene.force->addFixedPotential({"Key", unitPotential, 7});
    EXPECT_TRUE(isRejected([&] { scene.evaluate(GetParam()); }, {"Fixed potential 3", "'Key'", "'key'"}));
}

TEST_P(ClosedForms, FixedPotentialBoundaries) {
    // Nodes at x = 0, 1, 2, 3 hold 4, 5, 7, 6. Along y and z the one node is clamped and repeated.
    const Grid grid({4, 5, 7, 6}, {4, 1, 1}, {}, diagonalMatrix(1, 1, 1));
    struct Case {
        Boundary boundary;
        double x, energy, force;
    };
    for (const Case& test : std::vector<Case>{{Boundary::Zero, -0.25, 3, -4},
                                              {Boundary::Zero, 3.5, 3, 6},
                                              {Boundary::Zero, 4.5, 0, 0},
                                              {Boundary::Clamped, -30, 4, 0},
                                              {Boundary::Clamped, 3.5, 6, 0},
                                              {Boundary::Periodic, -0.25, 4.5, 2},
                                              {Boundary::Periodic, 41.5, 6, -2}}) {
        Scene scene;
        scene.force->setInterpolation(GridBodyForce::Linear);
        FixedPotential potential("key", grid);
        potential.boundary = {test.boundary, Boundary::Clamped, Boundary::Periodic};
        scene.force->addFixedPotential(potential);
        scene.force->addParticleSet({"key", {scene.addParticle({test.x, 7.3, -9.1})}, {1}});
        const Result result = scene.evaluate(GetParam());
        EXPECT_NEAR(result.energy, test.energy, 1e-4) << test.x;
        EXPECT_LT(computeLength(result.forces[0] - Vec3(test.force, 0, 0)), 1e-4) << test.x;
    }
}

} // namespace GridBodyPlugin
