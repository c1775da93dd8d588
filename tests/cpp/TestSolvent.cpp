#include "Scene.h"

namespace GridBodyPlugin {

namespace {

BodyType createTypeInWater(double ionicStrength, bool hasWaterViscosity = true) {
    BodyType type = createPlainType();
    type.setSolvent({.ionicStrength = ionicStrength,
                     .temperature = RoomTemperature,
                     .dielectric = 77.6,
                     .viscosity = computeWaterViscosity(RoomTemperature),
                     .hasWaterViscosity = hasWaterViscosity});
    return type;
}

} // namespace

TEST(Solvents, WaterViscosityMatchesTabulatedValues) {
    EXPECT_NEAR(computeWaterViscosity(293.15), 1.002, 0.005);
    EXPECT_NEAR(computeWaterViscosity(310.15), 0.691, 0.005);
    EXPECT_NEAR(computeWaterViscosity(353.15), 0.354, 0.005);
    EXPECT_TRUE(isRejected([] { computeWaterViscosity(100); }, {"temperature 100", "viscosity"}));
}

TEST(Solvents, DifferentSolventsAreRejected) {
    Scene scene;
    for (const BodyType& type : {createTypeInWater(0.15), createPlainType(), createTypeInWater(0.15)})
        scene.addBody(scene.force->addBodyType(type), {});
    const int other = scene.force->addBodyType(createTypeInWater(0.01));
    EXPECT_EQ(scene.evaluate(Backend::getReference()).energy, 0);
    scene.addBody(other, {});
    const std::unique_ptr<OpenMM::System> copy(OpenMM::XmlSerializer::clone(scene.system));
    OpenMM::VerletIntegrator integrator(1);
    EXPECT_TRUE(isRejected([&] { Backend::getReference().createContext(*copy, integrator); },
                           {"types 0 and 3", "ionicStrength is 0.15 mol/L and 0.01"}));
}

TEST(Solvents, MobilityTemperatureDependence) {
    // The same seed gives the same noise, whose amplitude is the square root of the mobility.
    const auto measureDisplacement = [](bool hasWaterViscosity) {
        Scene scene;
        scene.addBody(scene.force->addBodyType(createTypeInWater(0.15, hasWaterViscosity)), {});
        RigidBrownianIntegrator integrator(353.15, 1e-3);
        integrator.setRandomNumberSeed(1);
        const auto context = scene.createContext(Backend::getReference(), integrator);
        integrator.step(1);
        return computeLength(getBodyState(*context).positions[0]);
    };
    EXPECT_NEAR(std::pow(measureDisplacement(true) / measureDisplacement(false), 2), 0.854 / 0.354, 0.03);
}

} // namespace GridBodyPlugin
