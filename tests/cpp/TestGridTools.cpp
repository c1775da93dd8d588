// The lattice loops and the parsers of the GridTools library are compared with closed forms.

#include "Scene.h"
#include "gridtools/Deposition.h"
#include "gridtools/DistanceField.h"
#include "gridtools/NumberParser.h"
#include "gridtools/OpenDx.h"
#include "gridtools/RadialSum.h"
#include <fstream>
#include <unistd.h>

namespace GridBodyPlugin {

namespace {

constexpr std::array<int, 3> LatticeShape{7, 8, 9};

Vec3 computeNodePosition(size_t node) {
    const auto index = static_cast<int>(node);
    const std::array indices{index / 72, index / 9 % 8, index % 9};
    return {1.0 * indices[0], 1.0 * indices[1], 1.0 * indices[2]};
}

/** The points are in the interior, near two corners, on a node and outside the lattice. */
std::vector<Vec3> createLatticePoints() {
    return {{3.3, 4.1, 2.7}, {0.2, 0.1, 0.4}, {5.9, 6.8, 7.9}, {2, 3, 4}, {-1.5, 3.2, 9.1}};
}

std::string createDxHeader(const std::string& declaration) {
    return "# A comment with origin 9 9 9\nobject 1 class gridpositions counts 1 2 2\norigin 10 -20 30\n"
           "delta 1 0 0\ndelta 5 20 0\ndelta 0 0 30\nobject 3 class array " +
           declaration + " data follows\n";
}

/** Parse from a reader that returns the header and then single bytes, which tests every block boundary. */
OpenDxMap parseBytewise(const std::string& header, const std::string& data) {
    size_t callCount = 0;
    return parseOpenDx("a.dx", [&](size_t) {
        const size_t index = callCount++;
        return index == 0 ? header : data.substr(std::min(index - 1, data.size()), 1);
    });
}

} // namespace

TEST(GridTools, DepositionConservesMoments) {
    const std::vector<Vec3> points = createLatticePoints();
    const std::vector<double> amounts{1, -2, 0.5, 3, 0.25};
    for (int order = 1; order <= 6; order++) {
        const std::vector<double> values = spreadAmounts(points, amounts, LatticeShape, order);
        for (int powers = 0; powers < order * order * order; powers++) {
            const std::array exponents{powers % order, powers / order % order, powers / order / order};
            const auto computeMonomial = [&](const Vec3& r) {
                return std::pow(r[0] / 8, exponents[0]) * std::pow(r[1] / 8, exponents[1]) *
                       std::pow(r[2] / 8, exponents[2]);
            };
            double actual = 0;
            double expected = 0;
            for (size_t node = 0; node < values.size(); node++)
                actual += values[node] * computeMonomial(computeNodePosition(node));
            for (size_t i = 0; i < points.size(); i++)
                expected += amounts[i] * computeMonomial(points[i]);
            ASSERT_NEAR(actual, expected, 1e-10) << order << " " << powers;
        }
    }
    EXPECT_EQ(spreadAmounts({{0, 0, 1.25}}, {4}, {2, 2, 3}, 2),
              (std::vector<double>{0, 3, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST(GridTools, RadialSum) {
    const std::vector<Vec3> points = createLatticePoints();
    const std::vector<double> weights{1, -2, 0.5, 3, 0.25};
    // The table is |r^2 - 4| - 12 for r^2 up to 16, which linear interpolation reproduces exactly.
    const std::vector<double> values =
        sumRadialFunction(points, weights, LatticeShape, {-8, -12, -8, -4, 0}, 4);
    ASSERT_EQ(std::ssize(values), 7 * 8 * 9);
    for (size_t node = 0; node < values.size(); node++) {
        double expected = 0;
        for (size_t i = 0; i < points.size(); i++) {
            const Vec3 offset = computeNodePosition(node) - points[i];
            expected += weights[i] * std::min(std::abs(offset.dot(offset) - 4) - 12, 0.0);
        }
        ASSERT_NEAR(values[node], expected, 1e-12) << node;
    }
}

TEST(GridTools, DistanceField) {
    const std::vector<Vec3> centers = createLatticePoints();
    const std::vector<double> radii{2.5, 1, 0, 1.5, 2};
    const std::vector<double> values = computeDistanceToSpheres(centers, radii, LatticeShape, 1.5);
    ASSERT_EQ(std::ssize(values), 7 * 8 * 9);
    for (size_t node = 0; node < values.size(); node++) {
        double expected = 1.5;
        for (size_t i = 0; i < centers.size(); i++)
            expected = std::min(expected, computeLength(computeNodePosition(node) - centers[i]) - radii[i]);
        ASSERT_NEAR(values[node], expected, 1e-12) << node;
    }
}

TEST(GridTools, InvalidArguments) {
    EXPECT_TRUE(isRejected([] { spreadAmounts({Vec3()}, {1}, {2, 4, 4}, 4); }, {"order", "got 4"}));
    EXPECT_TRUE(isRejected([] { spreadAmounts({Vec3()}, {}, LatticeShape, 2); }, {"amounts", "got 0"}));
    EXPECT_TRUE(
        isRejected([] { spreadAmounts({{NAN, 0, 0}}, {1}, LatticeShape, 2); }, {"point 0", "finite"}));
    EXPECT_TRUE(isRejected([] { sumRadialFunction({}, {}, LatticeShape, {1}, 1); }, {"table", "got 1"}));
    EXPECT_TRUE(isRejected([] { sumRadialFunction({}, {}, LatticeShape, {1, 0}, 0); }, {"cutoff"}));
    EXPECT_TRUE(isRejected([] { computeDistanceToSpheres({}, {}, {2, -1, 2}, 1); }, {"(2, -1, 2)"}));
    EXPECT_TRUE(isRejected([] { computeDistanceToSpheres({}, {}, {9000, 9000, 9000}, 1); }, {"limit"}));
}

TEST(GridTools, NumberParser) {
    const std::string text = "x 1.5,+2e1 # 7\n-2.5D-1\t0.5-101 1e999 3x";
    size_t stop = 0;
    EXPECT_EQ(parseNumbers(text, 1, stop), (std::vector<double>{1.5, 20, -0.25, 0.5e-101, INFINITY}));
    EXPECT_EQ(text.substr(stop), "3x");
    EXPECT_EQ(formatNumbers({0.1, 1.0 / 3, -2}, 2, 0), "0.1 0.3333333333333333\n-2\n");
    EXPECT_EQ(formatNumbers({1.0 / 3}, 2, 3), "0.333\n");
}

TEST(GridTools, OpenDxBlockBoundaries) {
    const std::vector<double> expected{1.5, -2, 0, 1};
    const std::string header = createDxHeader("type float rank 0 items 4");
    EXPECT_EQ(parseBytewise(header, "1.5 -2\r\n0\r1\nATTRIBUTE 5").values, expected);
    EXPECT_TRUE(isRejected([&] { parseBytewise(header, "1.5\r\n-2\r0\n1x\n"); }, {"a.dx, line 11: '1x'"}));
    EXPECT_TRUE(isRejected([&] { parseBytewise(header, "1 2 3"); }, {"3 values", "need 4"}));
    const std::string binaryHeader = createDxHeader("type float msb ieee");
    const std::string bytes("\x3f\xc0\0\0\xc0\0\0\0\0\0\0\0\x3f\x80\0\0", 16);
    EXPECT_EQ(parseBytewise(binaryHeader, bytes).values, expected);
    EXPECT_TRUE(
        isRejected([&] { parseBytewise(binaryHeader, bytes.substr(0, 15)); }, {"15 of the 16 bytes"}));
}

TEST(GridTools, OpenDxUnits) {
    const std::string path = testing::TempDir() + "gridtools-" + std::to_string(getpid()) + ".dx";
    std::ofstream(path) << createDxHeader("type double") << "1 2 3\n4\n";
    const Grid grid = readOpenDx(path, 4.184);
    EXPECT_EQ(grid.getValue(0, 1, 0), 3 * 4.184);
    EXPECT_EQ(grid.getPosition(0, 1, 1), Vec3(1.5, 0, 6));
    EXPECT_TRUE(grid.hasUnit());
    EXPECT_FALSE(readOpenDx(path).hasUnit());
    std::filesystem::remove(path);
    EXPECT_TRUE(isRejected([&] { readOpenDx(path); }, {path, "cannot be opened"}));
}

} // namespace GridBodyPlugin
