// Invariants for arbitrary grids: the force is a gradient, and the energy has the spatial symmetries.

#include "Scene.h"

namespace GridBodyPlugin {

BACKEND_SUITE(Invariants);
COMPARISON_SUITE(ShapeAgreement);

namespace {

enum class Term : std::uint8_t { BodyBody, BodyFixed, ParticleBody, ParticleFixed };

/** Add a single term, on a frame and on deformed groups of three, seven and forty atoms. */
void buildTerm(Scene& scene, Term term, Random& random) {
    BodyType type = createPlainType();
    if (term == Term::BodyBody || term == Term::BodyFixed)
        type.addDensity("key", random.drawGrid({4, 3, 3}, random.drawSteps(0.2)));
    if (term == Term::BodyBody || term == Term::ParticleBody)
        type.addPotential("key", random.drawGrid({9, 8, 7}, random.drawSteps(0.3)));
    else
        scene.force->addFixedPotential({"key", random.drawGrid({9, 8, 7}, random.drawSteps(0.3))});
    if (term == Term::ParticleBody || term == Term::ParticleFixed)
        scene.scatterParticles("key", 5, 0.8, random);
    scene.force->addBodyType(type);
    scene.addBody(0, {0.1, 0.2, 0.3}, random.drawRotation());
    for (const int numAtoms : {3, 7, 40})
        scene.addAtomBody(0, random.drawPoint(0.5), numAtoms, 0.15, random);
}

/** Add bodies and particles without fixed potentials. */
void buildIsolated(Scene& scene, Random& random) {
    scene.force->addBodyType(random.drawType({"a", "b"}));
    scene.force->addBodyType(random.drawType({"a"}));
    scene.scatterBodies(8, 0.7, random);
    scene.addAtomBody(1, {}, 6, 0.1, random);
    scene.scatterParticles("a", 30, 1, random);
}

} // namespace

TEST_P(Invariants, ForceIsGradientOfEnergy) {
    for (const auto method : {GridBodyForce::Linear, GridBodyForce::Cubic})
        for (const Term term : {Term::BodyBody, Term::BodyFixed, Term::ParticleBody, Term::ParticleFixed}) {
            Random random(std::to_underlying(term));
            Scene scene;
            scene.force->setInterpolation(method);
            buildTerm(scene, term, random);
            // Differences need double precision, and more digits than the GPU's fixed-point sums have.
            OpenMM::VerletIntegrator integrator(0.001);
            const auto context = scene.createContext(Backend::getReference(), integrator);
            const double step = 1e-6;
            Result expected{evaluate(*context).energy, std::vector<Vec3>(scene.positions.size())};
            for (size_t i = 0; i < 3 * scene.positions.size(); i++)
                for (const double sign : {-1, 1}) {
                    std::vector<Vec3> moved = scene.positions;
                    moved[i / 3][static_cast<int>(i % 3)] += sign * step;
                    context->setPositions(moved);
                    expected.forces[i / 3][static_cast<int>(i % 3)] -=
                        sign * evaluate(*context).energy / (2 * step);
                }
            EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected,
                                       std::max(GetParam().getTolerance(), 1e-7)))
                << "term " << static_cast<int>(term) << ", interpolation " << method;
        }
}

TEST_P(Invariants, TotalForceAndTorqueVanish) {
    for (int seed = 0; seed < 3; seed++) {
        Random random(seed);
        Scene scene;
        buildIsolated(scene, random);
        const Result result = scene.evaluate(GetParam());
        Vec3 force;
        Vec3 torque;
        double size = 0;
        for (size_t i = 0; i < result.forces.size(); i++) {
            force += result.forces[i];
            torque += scene.positions[i].cross(result.forces[i]);
            size += computeLength(result.forces[i]);
        }
        const double tolerance = GetParam().isDouble() ? 1e-9 : 1e-6;
        EXPECT_LT(computeLength(force) / size, tolerance);
        EXPECT_LT(computeLength(torque) / size, tolerance);
    }
}

TEST_P(Invariants, TranslationAndRotation) {
    for (int seed = 0; seed < 3; seed++) {
        Random random(seed);
        Scene scene;
        buildIsolated(scene, random);
        Result expected = scene.evaluate(GetParam());
        const Matrix3d rotation = random.drawRotation();
        const Vec3 shift = random.drawPoint(10);
        for (size_t i = 0; i < scene.positions.size(); i++) {
            scene.positions[i] = toVec3(rotation * toEigen(scene.positions[i])) + shift;
            expected.forces[i] = toVec3(rotation * toEigen(expected.forces[i]));
        }
        EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected, GetParam().getTolerance()));
    }
}

TEST_P(Invariants, BodyPermutation) {
    Random random(5);
    Scene scene;
    buildIsolated(scene, random);
    const auto compareWithReversed = [&] {
        const Result before = scene.evaluate(GetParam());
        for (int i = 0, j = scene.force->getNumBodies() - 1; i < j; i++, j--) {
            const Body first = scene.force->getBodyParameters(i);
            scene.force->setBodyParameters(i, scene.force->getBodyParameters(j));
            scene.force->setBodyParameters(j, first);
        }
        return areEqualWithin(scene.evaluate(GetParam()), before, GetParam().getTolerance());
    };
    EXPECT_TRUE(compareWithReversed());
    scene.force->setPairRule(GridBodyForce::OneWay);
    EXPECT_FALSE(compareWithReversed());
}

TEST_P(Invariants, PeriodicImages) {
    Random random(6);
    Scene scene;
    buildMixture(scene, 10, 40, 0.8, random);
    const Result expected = scene.evaluate(GetParam());
    const Matrix3 box{Vec3(9, 0, 0), Vec3(3, 10, 0), Vec3(-4, 2, 11)};
    scene.setBox(box);
    Vec3 shift;
    for (size_t i = 0; i < scene.positions.size(); i++) {
        if (i % 4 == 0 || i >= 40)
            shift = box[0] * std::round(random.drawUniform(-1, 1)) +
                    box[1] * std::round(random.drawUniform(-1, 1)) +
                    box[2] * std::round(random.drawUniform(-1, 1));
        scene.positions[i] += shift;
    }
    EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected, GetParam().getTolerance()));
}

TEST_P(Invariants, PeriodicFieldContinuity) {
    // One period of a field, against the same field repeating in an open system.
    for (const Matrix3& box :
         {diagonalMatrix(4, 4.5, 5), Matrix3{Vec3(4, 0, 0), Vec3(1, 4.5, 0), Vec3(-2, 1, 5)}}) {
        Random random(7);
        Scene scene;
        BodyType type = createPlainType();
        type.addDensity("key", random.drawGrid({7, 7, 7}, random.drawSteps(0.2)));
        scene.force->addBodyType(type);
        scene.scatterBodies(20, 6, random);
        scene.scatterParticles("key", 50, 6, random);
        FixedPotential field("key", random.drawGrid({8, 9, 10}, {box[0] / 8, box[1] / 9, box[2] / 10}));
        field.boundary.fill(Boundary::Periodic);
        scene.force->addFixedPotential(field);
        const Result expected = scene.evaluate(Backend::getReference());
        scene.setBox(box);
        EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), expected, GetParam().getTolerance()));
    }
}

TEST_P(ShapeAgreement, RodsAndDisks) {
    for (const Vec3& moments : {Vec3(1e-3, 100, 100), Vec3(50, 50, 100), Vec3(40, 60.01, 100)}) {
        Random random(8);
        BodyType type(100, diagonalMatrix(moments[0], moments[1], moments[2]),
                      createPlainType().getDiffusion(), 300);
        type.addDensity("key", random.drawGrid({3, 3, 3}, random.drawSteps(0.2)));
        Scene scene;
        scene.force->addFixedPotential({"key", random.drawGrid({9, 9, 9}, random.drawSteps(0.3))});
        scene.addBody(scene.force->addBodyType(type), {0.1, 0.2, 0.3}, random.drawRotation());
        EXPECT_TRUE(areEqualWithin(scene.evaluate(GetParam()), scene.evaluate(Backend::getReference()),
                                   GetParam().getTolerance()));
    }
}

} // namespace GridBodyPlugin
