// The expected values are those that NumPy reads from the stored files.

#include "Scene.h"
#include "gridtools/BodyTypeFile.h"
#include <fstream>
#include <numeric>
#include <unistd.h>

namespace GridBodyPlugin {

TEST(BodyTypeFiles, Version1) {
    const auto [type, name, center] = readBodyTypeFile(STORED_DIRECTORY "/type-1.npz");
    EXPECT_EQ(name, "tiny <\u03b1>");
    EXPECT_EQ(center[1], -10.195233995104047);
    EXPECT_EQ(type.getMass(), 66.09540000000001);
    EXPECT_EQ(type.getTemperature(), 293.15);
    EXPECT_DOUBLE_EQ(type.getInertia()[1][2], -1.0141985833436231);
    EXPECT_DOUBLE_EQ(type.getDiffusion()[4], -9.187787545810046e-05);
    EXPECT_FALSE(type.hasSolvent());
    EXPECT_EQ(std::ssize(type.getDensities()), 2);
    EXPECT_EQ(std::ssize(type.getPotentials()), 3);
    const Grid& potential = type.getPotentials().at("charge");
    EXPECT_EQ(potential.getShape(), (std::array{15, 15, 15}));
    EXPECT_EQ(potential.getValue(7, 7, 10), 0.018866109127125896);
    EXPECT_NEAR(computeLength(potential.getPosition(7, 7, 10) - Vec3(0, 0, 2.4)), 0, 1e-12);
    EXPECT_NEAR(std::reduce(potential.getValues().begin(), potential.getValues().end()), 47.692306601021315,
                1e-10);
}

TEST(BodyTypeFiles, Version2) {
    const BodyType type = readBodyTypeFile(STORED_DIRECTORY "/type-2-sites.npz").type;
    const Solvent& solvent = type.getSolvent();
    EXPECT_EQ((std::array{solvent.ionicStrength, solvent.temperature, solvent.dielectric, solvent.viscosity}),
              (std::array{0.05, 300.0, 70.0, 2.0}));
    EXPECT_FALSE(solvent.hasWaterViscosity);
    EXPECT_EQ(type.getSites().at("charge").getPositions(), (std::vector<Vec3>{{1, 2, 3}, {4, 5, 6}}));
    EXPECT_EQ(type.getSites().at("charge").getWeights(), (std::vector{0.5, -1.5}));
    EXPECT_EQ(type.getPotentials().at("charge").getValue(1, 0, 2), 14);
}

TEST(BodyTypeFiles, Version3) {
    const BodyType type = readBodyTypeFile(STORED_DIRECTORY "/type-3.npz").type;
    EXPECT_EQ(type.getSites().at("charge").getWeights(), std::vector{2.0});
    EXPECT_EQ(type.getEffectiveSites().at("charge").getWeights(), (std::vector{1.5, 0.75}));
    const FarField& field = type.getFarField();
    EXPECT_EQ(field.sources.getPositions(), std::vector{Vec3(0, 0, 0.125)});
    EXPECT_EQ((std::array{field.coulombConstant, field.screening, field.cutoff}),
              (std::array{1.75, 0.5, double{INFINITY}}));
}

TEST(BodyTypeFiles, CorruptFiles) {
    const std::string source = STORED_DIRECTORY "/type-2-sites.npz";
    const std::string path = testing::TempDir() + "type-" + std::to_string(getpid()) + ".npz";
    std::ostringstream content;
    content << std::ifstream(source, std::ios::binary).rdbuf();
    const std::vector<double> expected =
        readBodyTypeFile(source).type.getPotentials().at("charge").getValues();
    for (size_t offset = 0; offset < content.view().size(); offset += 3) {
        std::string bytes = content.str();
        bytes[offset] ^= 0x10;
        std::ofstream(path, std::ios::binary) << bytes;
        try {
            ASSERT_EQ(readBodyTypeFile(path).type.getPotentials().at("charge").getValues(), expected)
                << offset;
        } catch (const OpenMM::OpenMMException& error) {
            ASSERT_TRUE(std::string(error.what()).starts_with(path)) << error.what();
        }
    }
    std::filesystem::resize_file(path, content.view().size() / 2);
    EXPECT_TRUE(isRejected([&] { readBodyTypeFile(path); }, {path, "zip archive"}));
    std::filesystem::remove(path);
    EXPECT_TRUE(isRejected([&] { readBodyTypeFile(path); }, {path, "No such file"}));
}

} // namespace GridBodyPlugin
