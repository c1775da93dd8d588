// The C++ interface of the virial sampler, and its mixture of wells. test_virial.py has the physical cases.

#include "Scene.h"
#include "gridbody/internal/sampling/WellMixture.h"

namespace GridBodyPlugin {

TEST(Virial, WellMixtureDrawsFromItsDensity) {
    Random random(1);
    std::vector<Well> wells;
    for (const double weight : {1, 3}) {
        const Matrix6d factor = Matrix6d::NullaryExpr([&] { return random.drawUniform(-0.2, 0.2); });
        wells.emplace_back(
            PairPose{toEigen(random.drawPoint(0.2)), Eigen::Quaterniond(random.drawRotation())},
            factor * factor.transpose() + 0.2 * Matrix6d::Identity(), weight);
    }
    const WellMixture mixture(wells, true, 0.1);
    // Weighted by the inverse density, the draws measure the volume of a region that the wells cover.
    constexpr double Radius = 0.5;
    constexpr double Angle = 1;
    Average volume;
    for (int i = 0; i < 5000; i++) {
        RandomSequence sequence(1, i);
        const PairPose pose = mixture.drawPose(sequence).pose;
        const bool isInside = (pose.position - wells[1].center.position).norm() < Radius &&
                              pose.rotation.angularDistance(wells[1].center.rotation) < Angle;
        volume.add(isInside ? 1 / mixture.computeDensity(pose) : 0);
    }
    EXPECT_TRUE(volume.isNear(4.0 / 3 * Radius * Radius * Radius * (Angle - std::sin(Angle))));
}

TEST(Virial, HarmonicWellMatchesClosedForm) {
    // Cubic interpolation is exact for this well, whose depth is 20 kT and whose radius is 1 nm.
    constexpr double Depth = 20;
    BodyType first = createPlainType();
    first.addPotential("key", tabulateGrid({23, 23, 23}, diagonalMatrix(0.1, 0.1, 0.1), [](Vec3 point) {
                           return Depth * RoomKT * std::min(point.dot(point) - 1, 0.0);
                       }));
    BodyType second = createPlainType();
    second.addSites("key", {{Vec3(0.5, 0, 0)}, {1}});
    long long reportedCount = 0;
    const VirialResult result = computeVirialCoefficient(
        first, second, OpenMM::Platform::getPlatformByName("Reference"),
        {.temperature = RoomTemperature,
         .relativeError = 0.02,
         .searchSampleCount = 10000,
         .reportProgress = [&](long long count, long long /*expectedCount*/) { reportedCount = count; }});
    EXPECT_TRUE(result.isConverged);
    EXPECT_EQ(reportedCount, result.sampleCount);
    EXPECT_NEAR(result.b2, -std::exp(Depth) * std::pow(std::numbers::pi / Depth, 1.5) / 2,
                4 * result.b2Error);
}

} // namespace GridBodyPlugin
