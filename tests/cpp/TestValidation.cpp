// Rejection of invalid input, and reporting of overflows during a run.

#include "Scene.h"
#include <numbers>

namespace GridBodyPlugin {

BACKEND_SUITE(Overflow);

namespace {

Matrix3 createUnitSteps() {
    return diagonalMatrix(1, 1, 1);
}

testing::AssertionResult isContextRejected(const Scene& scene, const std::vector<std::string>& words) {
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    return isRejected([&] { evaluate(*scene.createContext(Backend::getReference(), integrator)); }, words);
}

/** Place body 1 at `x` in a ramp potential that starts at x = 1. Its density has `nodeCount` unit amounts. */
void buildRamp(Scene& scene, double x, double slope, int nodeCount) {
    BodyType type = createPlainType();
    type.addDensity("key",
                    tabulateGrid({1, nodeCount, 1}, diagonalMatrix(1, 1e-5, 1), [](Vec3) { return 1; }));
    scene.force->addBodyType(type);
    scene.force->setInterpolation(GridBodyForce::Linear);
    scene.force->addFixedPotential({"key", tabulateGrid({9, 9, 9}, createUnitSteps(), [&](Vec3 p) {
                                        return std::max(0.0, p[0] - 1) * slope;
                                    })});
    scene.addBody(0, {-1, 0, 0});
    scene.addBody(0, {x, 0, 0});
}

} // namespace

TEST(Validation, Grids) {
    EXPECT_TRUE(
        isRejected([] { Grid({1, NAN}, {1, 2, 1}, {}, createUnitSteps()); }, {"(0, 1, 0)", "nan", "finite"}));
    EXPECT_TRUE(isRejected([] { Grid({INFINITY}, {1, 1, 1}, {}, createUnitSteps()); }, {"inf", "finite"}));
    EXPECT_TRUE(isRejected([] { Grid({1}, {1, 1, 1}, {NAN, 0, 0}, createUnitSteps()); }, {"origin"}));
    EXPECT_TRUE(isRejected([] { Grid({1}, {1, 1, 1}, {}, diagonalMatrix(1, 0, 1)); }, {"singular"}));
    EXPECT_TRUE(isRejected([] { Grid({1}, {1, 1, 1}, {}, {Vec3(1, 0, 0), Vec3(0, 1, 0), Vec3(1, 1, 0)}); },
                           {"singular"}));
    EXPECT_TRUE(isRejected([] { Grid({1}, {1, 2, 1}, {}, createUnitSteps()); }, {"1 values", "1 x 2 x 1"}));
    EXPECT_TRUE(isRejected([] { Grid({}, {0, 2, 1}, {}, createUnitSteps()); }, {"0 x 2 x 1"}));
    EXPECT_TRUE(isRejected([] { Grid({}, {90000, 90000, 90000}, {}, createUnitSteps()); }, {"90000"}));
}

TEST(Validation, BodyTypes) {
    const Matrix6 diffusion = createPlainType().getDiffusion();
    const auto createWithDiffusion = [&](const std::map<int, double>& changes) {
        Matrix6 changed = diffusion;
        for (const auto& [index, value] : changes)
            changed[index] = value;
        return [changed] { BodyType(1, createUnitSteps(), changed, 300); };
    };
    EXPECT_TRUE(
        isRejected([&] { BodyType(-1, createUnitSteps(), diffusion, 300); }, {"mass is -1", "positive"}));
    EXPECT_TRUE(isRejected([&] { BodyType(NAN, createUnitSteps(), diffusion, 300); }, {"mass"}));
    EXPECT_TRUE(isRejected([&] { BodyType(1, createUnitSteps(), diffusion, 0); }, {"temperature is 0"}));
    EXPECT_TRUE(
        isRejected([&] { BodyType(1, diagonalMatrix(1, 1, 3), diffusion, 300); }, {"inertia", "sum"}));
    EXPECT_TRUE(
        isRejected([&] { BodyType(1, diagonalMatrix(0, 1, 1), diffusion, 300); }, {"inertia", "linear"}));
    EXPECT_TRUE(isRejected(createWithDiffusion({{0, -1}}), {"diffusion", "-1"}));
    EXPECT_TRUE(isRejected(createWithDiffusion({{1, 1e-3}}), {"diffusion", "symmetric"}));
    EXPECT_TRUE(isRejected(createWithDiffusion({{3, 1}, {18, 1}}), {"diffusion", "positive definite"}));

    BodyType type = createPlainType();
    type.addDensity("key", createPointDensity({}, 1));
    type.addPotential("key", createPointDensity({}, 1));
    EXPECT_TRUE(isRejected([&] { type.addDensity("key", createPointDensity({}, 1)); }, {"density", "'key'"}));
    EXPECT_TRUE(
        isRejected([&] { type.addPotential("key", createPointDensity({}, 1)); }, {"potential", "'key'"}));
    EXPECT_TRUE(isRejected(
        [&] { type.addPotential("new", Grid({1}, {1, 1, 1}, {}, createUnitSteps(), false)); }, {"unit"}));
}

TEST(Frames, MassInertiaAndAspectRatio) {
    Random random(1);
    for (int trial = 0; trial < 200; trial++) {
        // Second moments over five decades cover rods and disks.
        const Vector3d secondMoments = (toEigen(random.drawPoint(2.5)) * std::numbers::ln10).array().exp();
        const Matrix3d axes = random.drawRotation();
        const Matrix3d inertia =
            axes * (Vector3d::Constant(secondMoments.sum()) - secondMoments).asDiagonal() * axes.transpose();
        const BodyType type(50, toRows(inertia), createPlainType().getDiffusion(), 300);
        const std::vector<Vec3>& points = type.getFrameCoordinates();
        double mass = 0;
        Vec3 moment;
        Matrix3d actual = Matrix3d::Zero();
        for (int i = 0; i < 4; i++) {
            mass += type.getFrameMasses()[i];
            moment += points[i] * type.getFrameMasses()[i];
            actual -= type.getFrameMasses()[i] * createCrossMatrix(toEigen(points[i])) *
                      createCrossMatrix(toEigen(points[i]));
        }
        const double edge = computeLength(points[1] - points[0]);
        ASSERT_NEAR(mass, 50, 1e-10);
        ASSERT_LT(computeLength(moment), 1e-10 * edge);
        ASSERT_TRUE(actual.isApprox(inertia, 1e-10));
        const double volume =
            (points[1] - points[0]).dot((points[2] - points[0]).cross(points[3] - points[0]));
        ASSERT_NEAR(volume / std::pow(edge, 3), 0.6, 0.11);
    }
}

TEST(Validation, ForceParameters) {
    GridBodyForce force;
    force.addBodyType(createPlainType());
    force.addBody(0, {0, 1, 2, 3});
    EXPECT_TRUE(isRejected([&] { force.addBody(1, {4, 5, 6, 7}); }, {"type index is 1"}));
    EXPECT_TRUE(isRejected([&] { force.addBody(0, {4, 5, 6, -7}); }, {"Body 1", "-7"}));
    EXPECT_TRUE(isRejected([&] { force.addBody(0, {4, 5, 6, 4}); }, {"Body 1", "twice"}));
    EXPECT_TRUE(isRejected([&] { force.addBody({0, {4, 5}, {{}, {1, 0, 0}}}); }, {"Body 1", "linear"}));
    EXPECT_TRUE(isRejected([&] { force.getBodyParameters(1); }, {"body index is 1"}));
    EXPECT_TRUE(isRejected([&] { force.addBodyExclusion(0, 3); }, {"index is 3"}));
    EXPECT_TRUE(isRejected([&] { force.addParticleExclusion(-1, 3); }, {"index is -1"}));
    EXPECT_TRUE(
        isRejected([&] { force.addParticleSet({"key", {1, 2}, {1}}); }, {"2 particles", "1 weights"}));
    EXPECT_TRUE(isRejected([&] { force.addParticleSet({"key", {8}, {NAN}}); }, {"particle 8", "finite"}));
    EXPECT_TRUE(isRejected([&] { force.addParticleDiffusion({{8}, {-1}, 300}); }, {"particle 8", "-1"}));
    EXPECT_TRUE(isRejected([&] { force.addFixedPotential({"key", createPointDensity({}, 1), NAN}); },
                           {"'key'", "scale"}));
    EXPECT_EQ(force.getNumBodies(), 1);
    EXPECT_TRUE(isRejected([] { RigidBrownianIntegrator(300, 0); }, {"step size is 0"}));
    EXPECT_TRUE(isRejected([] { RigidBrownianIntegrator(-1, 1); }, {"temperature is -1"}));
}

TEST(Validation, InconsistentSystems) {
    const auto isRejectedAfter = [](const std::function<void(Scene&)>& modifyScene,
                                    const std::vector<std::string>& words) {
        Random random(1);
        Scene scene;
        scene.force->addBodyType(random.drawType({"key"}));
        scene.scatterBodies(2, 1, random);
        modifyScene(scene);
        return isContextRejected(scene, words);
    };
    EXPECT_TRUE(
        isRejectedAfter([](Scene& s) { s.force->addBody(0, {8, 9, 10, 11}); }, {"Body 2", "index is 8"}));
    EXPECT_TRUE(isRejectedAfter([](Scene& s) { s.system.setParticleMass(4, 1); }, {"Body 1", "mass"}));
    EXPECT_TRUE(isRejectedAfter([](Scene& s) { s.force->addBody(0, {0, 1, 2, 3}); }, {"bodies 0 and 2"}));
    EXPECT_TRUE(isRejectedAfter([](Scene& s) { s.system.addConstraint(0, 4, 1); }, {"constraint", "Body 1"}));
    EXPECT_TRUE(
        isRejectedAfter([](Scene& s) { s.setBox(diagonalMatrix(9, 0.5, 9)); }, {"0.5 nm wide", "at least"}));
    for (const double cutoff : {1e3, double{INFINITY}})
        EXPECT_TRUE(isRejectedAfter(
            [&](Scene& s) {
                BodyType type = createPlainType();
                type.setFarField({SiteSet({Vec3()}, {1}), 1, 0, cutoff});
                s.addBody(s.force->addBodyType(type), Vec3());
                s.setBox(diagonalMatrix(9, 9, 9));
            },
            {"far field", "ionicStrength"}));
    EXPECT_TRUE(
        isRejectedAfter([](Scene& s) { s.force->addBody({0, {0, 1, 2}, {{}, {1, 1, 1}, {2, 2, 2}}}); },
                        {"Body 2", "linear"}));
}

TEST_P(Overflow, BodyIndexInError) {
    // One huge term; one beyond single precision; and moderate ones whose fixed-point sum wraps to zero.
    for (const auto& [slope, nodeCount] : {std::pair(1e12, 1), {1e300, 1}, {4294967296.0 / 8192, 8192}}) {
        Scene scene;
        buildRamp(scene, 1.0001, slope, nodeCount);
        RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
        const auto context = scene.createContext(GetParam(), integrator);
        const std::vector<Vec3> start = getPositions(*context);
        EXPECT_TRUE(isRejected([&] { context->getState(OpenMM::State::Forces); }, {"Body 1", "exceeds"}));
        EXPECT_TRUE(isRejected([&] { integrator.step(20); }, {"Body 1", "exceeds"}));
        EXPECT_LE(context->getStepCount(), 1);
        EXPECT_EQ(getPositions(*context)[4], start[4]);

        // Valid positions clear the error.
        for (int i = 4; i < 8; i++)
            scene.positions[i][0] -= 2;
        context->setPositions(scene.positions);
        integrator.step(2);
        EXPECT_EQ(evaluate(*context).energy, 0);
    }
}

TEST_P(Overflow, ParticleIndexInError) {
    Scene scene;
    buildRamp(scene, 0, 1e12, 1);
    scene.force->addParticleSet({"key", {scene.addParticle({}), scene.addParticle({1.5, 0, 0})}, {1, 1}});
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    EXPECT_TRUE(isRejected([&] { evaluate(*context); }, {"Particle 9"}));
    EXPECT_TRUE(isRejected([&] { integrator.step(3); }, {"Particle 9"}));
}

TEST_P(Overflow, NonFinitePosition) {
    Random random(2);
    Scene scene;
    buildMixture(scene, 300, 10, 5, random);
    scene.positions[4 * 17 + 2][1] = NAN;
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    // OpenMM's CPU platform checks the positions before any force does.
    const std::string word = GetParam().platform == "CPU" ? "NaN" : "Body 17";
    EXPECT_TRUE(isRejected([&] { evaluate(*context); }, {word}));
    EXPECT_TRUE(isRejected([&] { integrator.step(3); }, {"Body 17"}));
}

TEST_P(Overflow, OtherForce) {
    Scene scene;
    buildRamp(scene, 0, 0, 1);
    auto* externalForce = new OpenMM::CustomExternalForce("1.5e9*x");
    externalForce->addParticle(5);
    scene.system.addForce(externalForce);
    RigidBrownianIntegrator integrator(RoomTemperature, 0.01);
    const auto context = scene.createContext(GetParam(), integrator);
    EXPECT_TRUE(isRejected([&] { integrator.step(30); }, {"Body 1", "step 1"}));
    EXPECT_EQ(context->getStepCount(), 1);
    EXPECT_NEAR(context->getTime(), 0.01, 1e-12);
}

} // namespace GridBodyPlugin
