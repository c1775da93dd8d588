// Far fields, effective sites, and periodic images beyond the nearest.

#include "Scene.h"
#include "openmm/serialization/XmlSerializer.h"

namespace GridBodyPlugin {

BACKEND_SUITE(FarFields);

namespace {

constexpr double Coulomb = 1.75;

SiteSet drawCharges(Random& random, int count) {
    std::vector<Vec3> positions;
    std::vector<double> charges;
    for (int i = 0; i < count; i++) {
        positions.push_back(random.drawPoint(0.3));
        charges.push_back(random.drawUniform(-1, 1.5));
    }
    return {positions, charges};
}

/** Add types with a grid and a far field, with a far field only, with grids only, and with sites only. */
void addChargedTypes(Scene& scene, double cutoff, Random& random) {
    BodyType complete = random.drawType({"charge", "other"});
    complete.addEffectiveSites("charge", drawCharges(random, 35));
    complete.setFarField({drawCharges(random, 11), Coulomb, 0.6, cutoff});
    BodyType analytic = createPlainType();
    analytic.setFarField({drawCharges(random, 3), Coulomb, 0.6, 0.8 * cutoff});
    BodyType passive = createPlainType();
    passive.addSites("charge", drawCharges(random, 5));
    for (const BodyType& type : {complete, analytic, random.drawType({"charge"}), passive})
        scene.force->addBodyType(type);
}

} // namespace

TEST_P(FarFields, ScreenedCoulombSum) {
    for (const auto& [screening, cutoff] : {std::pair(0.0, double{INFINITY}), {0.7, 20}}) {
        Random random(1);
        Scene scene;
        std::vector<std::pair<Vec3, double>> earlier;
        double expected = 0;
        for (int body = 0; body < 4; body++) {
            const SiteSet charges = body < 3 ? drawCharges(random, 6) : SiteSet({Vec3()}, {-2});
            const Vec3 position(2.5 * body, body % 2, 0);
            const Matrix3d rotation = random.drawRotation();
            BodyType type = createPlainType();
            if (body == 1)
                type.addSites("charge", charges);
            else
                type.setFarField({charges, Coulomb, screening, cutoff});
            scene.addBody(scene.force->addBodyType(type), position, rotation);
            const auto partners = earlier;
            for (int i = 0; i < charges.getNumSites(); i++) {
                const auto& [point, charge] =
                    earlier.emplace_back(position + toVec3(rotation * toEigen(charges.getPositions()[i])),
                                         charges.getWeights()[i]);
                for (const auto& [otherPoint, otherCharge] : partners) {
                    const double distance = computeLength(point - otherPoint);
                    expected += Coulomb * charge * otherCharge * std::exp(-screening * distance) / distance;
                }
            }
        }
        EXPECT_NEAR(scene.evaluate(GetParam()).energy, expected,
                    GetParam().getTolerance() * std::abs(expected));
    }
}

TEST_P(FarFields, AgreementWithReference) {
    // These cover the search with and without bins, and with and without further images.
    for (const auto& [count, width, cutoff] : {std::tuple(9, 0.0, double{INFINITY}),
                                               {9, 2.5, 4.0},
                                               {300, 0.0, 2.0},
                                               {300, 9.0, 2.0},
                                               {260, 3.0, 2.0}}) {
        Random random(count);
        Scene scene;
        addChargedTypes(scene, cutoff, random);
        const double range = 0.7 * std::cbrt(count);
        scene.scatterBodies(count, range, random);
        scene.scatterParticles("charge", 40, range, random);
        scene.force->addBodyExclusion(0, 1);
        if (width > 0)
            scene.setBox({Vec3(width, 0, 0), Vec3(0.7, 2 * range, 0), Vec3(-1, 1.2, 2 * range)});
        scene.roundPositions();
        OpenMM::VerletIntegrator integrator(0.001);
        const auto context = scene.createContext(GetParam(), integrator);
        const Result result = evaluate(*context);
        EXPECT_TRUE(
            areEqualWithin(result, scene.evaluate(Backend::getReference()), GetParam().getTolerance()))
            << count << " bodies, width " << width;
        EXPECT_EQ(result.forces, evaluate(*context).forces);
    }
}

TEST_P(FarFields, NarrowBoxEqualsSupercell) {
    const Matrix3 box{Vec3(1.5, 0, 0), Vec3(0.4, 1.7, 0), Vec3(-0.5, 0.3, 2.4)};
    const auto evaluateCopies = [&](int count, const Backend& backend) {
        Random random(2);
        Scene scene;
        addChargedTypes(scene, 2, random);
        scene.force->setPairRule(GridBodyForce::Sum);
        for (int copy = 0; copy < count * count * count; copy++) {
            Random poses(3);
            const Eigen::Vector3i cell(copy % count, copy / count % count, copy / count / count);
            const Vec3 shift = toVec3(toEigen(box).transpose() * cell.cast<double>());
            for (int type = 0; type < 4; type++) {
                const Vec3 position = poses.drawPoint(1) + shift;
                scene.addBody(type, position, poses.drawRotation());
            }
            scene.force->addParticleSet({"charge", {scene.addParticle(poses.drawPoint(1) + shift)}, {1.5}});
        }
        scene.setBox({box[0] * count, box[1] * count, box[2] * count});
        return scene.evaluate(backend);
    };
    // Four copies along each axis are wide enough for the nearest image alone.
    Result expected = evaluateCopies(4, Backend::getReference());
    const Result actual = evaluateCopies(1, GetParam());
    expected.energy /= 64;
    expected.forces.resize(actual.forces.size());
    EXPECT_TRUE(areEqualWithin(actual, expected, GetParam().getTolerance()));
}

TEST(FarField, GradientAndContinuity) {
    // A probe passes through the core, the switching region and the cutoff.
    constexpr double Step = 1e-6;
    Scene scene;
    BodyType type = createPlainType();
    type.setFarField({SiteSet({Vec3()}, {2}), Coulomb, 0.4, 2});
    scene.addBody(scene.force->addBodyType(type), Vec3());
    const int probe = scene.addParticle(Vec3());
    scene.force->addParticleSet({"charge", {probe}, {1}});
    const auto evaluateAt = [&](double x) {
        scene.positions[probe] = Vec3(x, 0, 0);
        return scene.evaluate(Backend::getReference());
    };
    for (const double x : {0.0, 0.1, FarField::CoreRadius, 1.0, 2 * FarField::SwitchStart, 1.8, 2.0}) {
        const double slope = (evaluateAt(x + Step).energy - evaluateAt(x - Step).energy) / (2 * Step);
        EXPECT_NEAR(evaluateAt(x).forces[probe][0], -slope, 1e-4) << x;
    }
    EXPECT_EQ(evaluateAt(2.001).energy, 0);
}

TEST(FarField, SplitPotentialKeepsEnergy) {
    // However a potential is divided between grid and far field, the energy is that of the charges.
    constexpr double Screening = 0.5;
    Random random(4);
    Scene scene;
    std::vector<SiteSet> charges;
    for (int body = 0; body < 2; body++) {
        const FarField exact(charges.emplace_back(drawCharges(random, 8)), Coulomb, Screening, INFINITY);
        const FarField coarse(drawCharges(random, 2), Coulomb, Screening, INFINITY);
        BodyType type = createPlainType();
        type.addSites("charge", SiteSet({Vec3()}, {100}));
        type.addEffectiveSites("charge", exact.sources);
        type.addPotential("charge", tabulateGrid({61, 21, 21}, diagonalMatrix(0.1, 0.1, 0.1), [&](Vec3 p) {
                              return exact.computePotential({p})[0] - coarse.computePotential({p})[0];
                          }));
        type.setFarField(coarse);
        scene.addBody(scene.force->addBodyType(type), Vec3(2 * body, 0, 0));
    }
    double expected = 0;
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) {
            const double r =
                computeLength(charges[1].getPositions()[j] + Vec3(2, 0, 0) - charges[0].getPositions()[i]);
            expected += Coulomb * charges[0].getWeights()[i] * charges[1].getWeights()[j] *
                        std::exp(-Screening * r) / r;
        }
    for (const auto rule : {GridBodyForce::Symmetric, GridBodyForce::OneWay}) {
        scene.force->setPairRule(rule);
        EXPECT_NEAR(scene.evaluate(Backend::getReference()).energy, expected, 1e-3 * std::abs(expected));
    }
}

TEST(FarField, XmlRoundTrip) {
    Random random(5);
    Scene scene;
    addChargedTypes(scene, INFINITY, random);
    scene.scatterBodies(12, 1, random);
    std::stringstream stream;
    OpenMM::XmlSerializer::serialize(&scene.system, "System", stream);
    const std::unique_ptr<OpenMM::System> copy(OpenMM::XmlSerializer::deserialize<OpenMM::System>(stream));
    OpenMM::VerletIntegrator integrator(0.001);
    const auto context = Backend::getReference().createContext(*copy, integrator);
    context->setPositions(scene.positions);
    EXPECT_EQ(evaluate(*context).energy, scene.evaluate(Backend::getReference()).energy);
}

} // namespace GridBodyPlugin
