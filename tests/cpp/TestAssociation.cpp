// Association rates against closed forms. GRIDBODY_LONG_TESTS takes enough trajectories to check them to 2%.

#include "Scene.h"
#include <numbers>

namespace GridBodyPlugin {

namespace {

/** The translational diffusion coefficient of each test body, in nm^2/ps. */
constexpr double SphereDiffusion = 1e-4;
constexpr double FourPi = 4 * std::numbers::pi;

bool isLongRun() {
    return std::getenv("GRIDBODY_LONG_TESTS") != nullptr;
}

/** Compute 4 pi D R for two test bodies, in L/(mol s). */
double computeSmoluchowskiRate(double distance) {
    return FourPi * 2 * SphereDiffusion * distance * 6.02214076e11;
}

/** Create a sphere of radius 1 nm around `center`, with its rotational diffusion multiplied by a factor. */
BodyType createSphereType(const Vec3& center = {}, double rotationFactor = 1) {
    Matrix6d shift = Matrix6d::Identity();
    shift.topRightCorner<3, 3>() = createCrossMatrix(toEigen(center));
    const Vec3 diagonal(SphereDiffusion, SphereDiffusion, SphereDiffusion);
    Matrix6 tensor = diagonalMatrix(diagonal, diagonal * 0.75 * rotationFactor);
    Matrix6d::Map(tensor.data()) = shift * toEigen(tensor) * shift.transpose();
    return {1000, diagonalMatrix(400, 400, 400), tensor, RoomTemperature};
}

/** Give a type unscreened charges, whose Coulomb constant is kT times 1 nm. */
BodyType addCoulombCharges(BodyType type, const SiteSet& charges) {
    type.setFarField({charges, RoomKT, 0, INFINITY});
    return type;
}

/** Give a type a potential of the distance from `center`, which is zero from `range` on. */
BodyType addRadialPotential(BodyType type, const Vec3& center, double range, int nodeCount,
                            const std::function<double(double)>& energy) {
    const double spacing = 2 * range / (nodeCount - 1);
    const Grid grid = tabulateGrid({nodeCount, nodeCount, nodeCount},
                                   diagonalMatrix(spacing, spacing, spacing), [&](Vec3 point) {
                                       const double r = computeLength(point);
                                       return r < range ? RoomKT * energy(r) : 0;
                                   });
    type.addPotential("contact",
                      Grid(grid.getValues(), grid.getShape(), grid.getOrigin() + center, grid.getSteps()));
    return type;
}

BodyType addRadialSite(BodyType type, const Vec3& position) {
    type.addSites("contact", SiteSet({position}, {1}));
    return type;
}

/** Compute the rate of arrival at a distance in a central potential, given its inverse Boltzmann factor. */
double computeDebyeRate(double distance, const std::function<double(double)>& inverseFactor) {
    constexpr int PointCount = 2000;
    double sum = 0;
    for (int i = 0; i < PointCount; i++)
        sum += inverseFactor(distance * PointCount / (i + 0.5));
    return computeSmoluchowskiRate(distance) * PointCount / sum;
}

OpenMM::Platform& getCpuPlatform() {
    getAllBackends();
    return OpenMM::Platform::getPlatformByName("CPU");
}

/** Check a rate to 4 standard errors and the 1% that steps may bias it, or in a long run to 2% in total. */
void expectRate(const BodyType& first, const BodyType& second, const ReactionCriterion& criterion,
                AssociationOptions options, double expected) {
    options.relativeError = isLongRun() ? 0.004 : 0.04;
    options.seed = 1;
    // The dipole and the cap take billions of steps.
    const bool usesCuda = isLongRun() && std::ranges::contains(getAllBackends(), "CUDA", &Backend::platform);
    const AssociationRate result =
        computeAssociationRate(first, second, criterion, options,
                               usesCuda ? OpenMM::Platform::getPlatformByName("CUDA") : getCpuPlatform());
    EXPECT_LE(result.error, 1.1 * options.relativeError * result.rate);
    EXPECT_NEAR(result.rate / expected, 1, isLongRun() ? 0.02 : 0.01 + 4 * result.error / expected);
    if (isLongRun())
        std::cout << "Ratio to the closed form: " << result.rate / expected << " +- "
                  << result.error / expected << ", steps: " << result.stepCount << '\n';
}

/** The centers of the test bodies, which are away from their origins. */
const Vec3 FirstCenter(0.3, -0.5, 0.2), SecondCenter(-0.4, 0.1, 0.6);

ReactionCriterion createCenterCriterion(double distance) {
    return {{FirstCenter}, {SecondCenter}, distance, 1};
}

/** A target of 0.1 nm, away from the centers of bodies that hardly rotate. Few trajectories reach it. */
struct SmallTarget {
    AssociationSampler createSampler(AssociationOptions options, const char* threadCount = "1") const {
        options.hydrodynamics = false;
        return {type, type, criterion, options, getCpuPlatform(), {{"Threads", threadCount}}};
    }
    AssociationRate computeRate(const AssociationOptions& options, const char* threadCount = "1") const {
        AssociationSampler sampler = createSampler(options, threadCount);
        sampler.advance(INFINITY);
        return sampler.getResult();
    }

    BodyType type = createSphereType({}, 1e-9);
    ReactionCriterion criterion{{Vec3(1, 0, 0)}, {Vec3(0, 1, 0)}, 0.1, 1};
};

TEST(AssociationRate, MatchesSmoluchowski) {
    expectRate(createSphereType(FirstCenter), createSphereType(SecondCenter), createCenterCriterion(2),
               {.hydrodynamics = false}, computeSmoluchowskiRate(2));
}

TEST(AssociationRate, MatchesTheRotnePragerPair) {
    expectRate(createSphereType(FirstCenter), createSphereType(SecondCenter), createCenterCriterion(2), {},
               0.6041 * computeSmoluchowskiRate(2));
}

TEST(AssociationRate, MatchesDebye) {
    for (const double energy : {-3.0, 2.0})
        expectRate(addCoulombCharges(createSphereType(FirstCenter), {{FirstCenter}, {2}}),
                   addCoulombCharges(createSphereType(SecondCenter), {{SecondCenter}, {energy}}),
                   createCenterCriterion(2), {.hydrodynamics = false},
                   computeSmoluchowskiRate(2) * energy / std::expm1(energy));
}

TEST(AssociationRate, MatchesABarrierOnAGrid) {
    const auto barrier = [](double r) { return 2 * std::exp(-20 * (r - 2.2) * (r - 2.2)); };
    expectRate(addRadialPotential(createSphereType(FirstCenter), FirstCenter, 2.8, 41, barrier),
               addRadialSite(createSphereType(SecondCenter), SecondCenter), createCenterCriterion(2),
               {.hydrodynamics = false}, computeDebyeRate(2, [&](double r) { return std::exp(barrier(r)); }));
}

TEST(AssociationRate, ScalesTheAttractionOfTheContactPotential) {
    const auto well = [](double r) { return -2 * std::exp(-4 * (r - 2) * (r - 2)); };
    expectRate(addRadialPotential(createSphereType(), {}, 3.4, 25, [&](double r) { return 4 * well(r); }),
               addRadialSite(createSphereType(), {}), {{Vec3()}, {Vec3()}, 2, 1},
               {.hydrodynamics = false, .attractionScale = 0.25},
               computeDebyeRate(2, [&](double r) { return std::exp(well(r)); }));
}

/** A dipole that rotates quickly feels the potential of mean force, which is zero without the torque. */
TEST(AssociationRate, MatchesARotatingDipole) {
    if (!isLongRun())
        GTEST_SKIP() << "It needs GRIDBODY_LONG_TESTS.";
    const Vec3 arm(0, 0, 0.01);
    const BodyType charge = addCoulombCharges(createSphereType(FirstCenter), {{FirstCenter}, {600}});
    const BodyType dipole = addCoulombCharges(createSphereType(SecondCenter, 100),
                                              {{SecondCenter + arm, SecondCenter - arm}, {1, -1}});
    const double expected =
        computeDebyeRate(2, [](double r) { return 12 / (r * r) / std::sinh(12 / (r * r)); });
    const AssociationOptions options{.hydrodynamics = false, .stepScale = 0.05};
    expectRate(charge, dipole, createCenterCriterion(2), options, expected);
    expectRate(dipole, charge, {{SecondCenter}, {FirstCenter}, 2, 1}, options, expected);
}

/** The Solc-Stockmayer cap: where two balls of radius 1 nm intersect, outside a steep wall. */
TEST(AssociationRate, MatchesTheAbsorbingCap) {
    if (!isLongRun())
        GTEST_SKIP() << "It needs GRIDBODY_LONG_TESTS.";
    // The Barker-Henderson radius of this wall is 1 nm. A smaller one would expose the rim of the cap.
    const auto wall = [](double r) {
        return std::min(std::exp(100 * (0.994 - r)), 8 + 400 * std::abs(0.974 - r));
    };
    const BodyType sphere = addRadialPotential(createSphereType({}, 1e-9), {}, 1.08, 217, wall);
    const BodyType point = addRadialSite(createSphereType({}, 1e-9), {});
    for (const auto& [degrees, ratio] : {std::pair(30, 0.2263), {60, 0.4962}}) {
        const Vec3 lensCenter(0, 0, 2 * std::cos(degrees * std::numbers::pi / 180));
        expectRate(sphere, point, {{Vec3(), lensCenter}, {Vec3(), Vec3()}, 1, 2}, {.hydrodynamics = false},
                   ratio * computeSmoluchowskiRate(1));
    }
}

TEST(AssociationRate, GivesTheRateAtEveryDistanceWithAndWithoutSplitting) {
    for (const long long trajectoryCount : {0, 1500}) {
        const AssociationRate result =
            SmallTarget().computeRate({.trajectoryCount = trajectoryCount, .seed = 2});
        EXPECT_TRUE(trajectoryCount == 0 || result.trajectoryCount == trajectoryCount);
        for (size_t i = 0; i < result.distances.size(); i++)
            EXPECT_NEAR(result.rates[i], computeSmoluchowskiRate(result.distances[i]), 4 * result.errors[i]);
    }
}

TEST(AssociationRate, ErrorBarsCoverAtTheStatedFrequency) {
    const int runCount = isLongRun() ? 400 : 16;
    int coveredCount = 0;
    for (int seed = 1; seed <= runCount; seed++) {
        const AssociationRate result =
            SmallTarget().computeRate({.relativeError = isLongRun() ? 0.1 : 0.2, .seed = seed});
        coveredCount += std::abs(result.rate - computeSmoluchowskiRate(0.1)) < result.error ? 1 : 0;
    }
    EXPECT_NEAR(coveredCount, 0.683 * runCount, 3 * std::sqrt(0.683 * 0.317 * runCount));
    if (isLongRun())
        std::cout << coveredCount << " of " << runCount << " are within one standard error.\n";
}

TEST(AssociationRate, RepeatsAtAnyThreadCountAndAfterACheckpoint) {
    const SmallTarget target;
    const AssociationRate expected = target.computeRate({.relativeError = 0.2, .seed = 3});
    EXPECT_EQ(target.computeRate({.relativeError = 0.2, .seed = 3}, "3").rates, expected.rates);

    AssociationSampler interrupted = target.createSampler({.relativeError = 0.2, .seed = 3});
    for (int round = 0; round < 10; round++)
        ASSERT_FALSE(interrupted.advance(0));
    std::ostringstream output;
    interrupted.saveCheckpoint(output);
    const auto resume = [&](const AssociationOptions& options, const std::string& checkpoint) {
        AssociationSampler sampler = target.createSampler(options);
        std::istringstream input(checkpoint);
        sampler.loadCheckpoint(input);
        sampler.advance(INFINITY);
        return sampler.getResult();
    };
    EXPECT_EQ(resume({.relativeError = 0.2}, output.str()).rates, expected.rates);
    EXPECT_TRUE(isRejected([&] { resume({.seed = 4}, output.str()); }, {"seed is 4", "3"}));
    EXPECT_TRUE(isRejected([&] { resume({.stepScale = 0.5}, output.str()); }, {"stepScale"}));
    EXPECT_TRUE(isRejected([&] { resume({}, output.str().substr(0, 500)); }, {"truncated"}));
}

TEST(AssociationRate, GivesAnUpperBoundWithoutReactions) {
    const BodyType type = createSphereType();
    const ReactionCriterion impossible({Vec3(1, 0, 0), Vec3(-1, 0, 0)}, {Vec3(), Vec3()}, 0.9, 2);
    const AssociationRate result = computeAssociationRate(
        type, type, impossible, {.maxTrajectoryCount = 100, .seed = 1}, getCpuPlatform());
    EXPECT_TRUE(result.isUpperBound);
    EXPECT_GT(result.rate, 0);
    EXPECT_LE(result.rate, 0.03 * result.arrivalRate);
}

TEST(AssociationRate, RejectsBadInput) {
    const std::vector<Vec3> points(2);
    EXPECT_TRUE(isRejected([&] { ReactionCriterion(points, {Vec3()}, 1, 1); }, {"2 and 1"}));
    EXPECT_TRUE(isRejected([&] { ReactionCriterion(points, points, -1, 1); }, {"distance is -1"}));
    EXPECT_TRUE(isRejected([&] { ReactionCriterion(points, points, 1, 3); }, {"minContactCount is 3"}));
    EXPECT_TRUE(
        isRejected([&] { ReactionCriterion::fromComplex(points, points, {5, 0, 0}); }, {"5 nm apart"}));
    EXPECT_TRUE(isRejected([&] { ReactionCriterion::fromComplex(points, points, {}); }, {"overlap"}));
    EXPECT_TRUE(isRejected([] { SmallTarget().computeRate({.relativeError = 0}); }, {"relativeError is 0"}));
    EXPECT_TRUE(isRejected([] { SmallTarget().computeRate({.pathCount = -1}); }, {"pathCount is -1"}));
}

COMPARISON_SUITE(AssociationSteps);

/** Platforms draw the same noise, so a trajectory ends as on Reference unless rounding has changed a step. */
TEST_P(AssociationSteps, FollowTheTrajectoriesOfReference) {
    if (GetParam().platform == "OpenCL" && GetParam().precision != "single" && !isLongRun())
        GTEST_SKIP() << "It needs GRIDBODY_LONG_TESTS.";
    Random random(5);
    const auto createType = [&](const Vec3& center, const Vec3& anisotropy) {
        Matrix6 tensor = createSphereType(center).getDiffusion();
        for (size_t i = 0; i < 6; i++)
            tensor[7 * i] += SphereDiffusion * anisotropy[static_cast<int>(i % 3)];
        tensor[3] = tensor[18] = 0.2 * SphereDiffusion;
        const BodyType type(1000, diagonalMatrix(400, 400, 400), tensor, RoomTemperature);
        return addCoulombCharges(
            addRadialSite(addRadialPotential(type, center, 3, 15, [](double r) { return r * (r - 3); }),
                          random.drawPoint(0.5)),
            {{random.drawPoint(0.5), random.drawPoint(0.5)}, {1, -0.5}});
    };
    const BodyType first = createType(FirstCenter, {0.5, 0, 0.2});
    const BodyType second = createType(SecondCenter, {0, 0.4, 0.1});
    const auto drawPoints = [&] {
        return std::vector{random.drawPoint(0.5), random.drawPoint(0.5), random.drawPoint(0.5)};
    };
    const std::vector<Vec3> firstPoints = drawPoints();
    const ReactionCriterion criterion(firstPoints, drawPoints(), 3, 2);
    const auto computeEncounters = [&](const Backend& backend) {
        std::map<std::string, std::string> properties;
        if (!backend.precision.empty())
            properties["Precision"] = backend.precision;
        return computeAssociationRate(first, second, criterion, {.trajectoryCount = 100, .seed = 6},
                                      OpenMM::Platform::getPlatformByName(backend.platform), properties)
            .encounterPositions;
    };
    const std::vector<Vec3> expected = computeEncounters(Backend::getReference());
    const std::vector<Vec3> actual = computeEncounters(GetParam());
    const auto isMatched = [&](const Vec3& position) {
        return std::ranges::any_of(actual,
                                   [&](const Vec3& other) { return computeLength(other - position) < 2e-3; });
    };
    ASSERT_GE(expected.size(), 20);
    EXPECT_GE(4 * std::ranges::count_if(expected, isMatched), 3 * expected.size());
}

} // namespace

} // namespace GridBodyPlugin
