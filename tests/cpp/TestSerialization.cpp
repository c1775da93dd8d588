#include "Scene.h"

using OpenMM::State;
using OpenMM::XmlSerializer;

namespace GridBodyPlugin {

BACKEND_SUITE(Restart);

namespace {

template <class T>
std::string toXml(const T& object) {
    std::stringstream stream;
    XmlSerializer::serialize<T>(&object, "Root", stream);
    return stream.str();
}

template <class T>
std::unique_ptr<T> fromXml(const std::string& xml) {
    std::stringstream stream(xml);
    return std::unique_ptr<T>(XmlSerializer::deserialize<T>(stream));
}

/** Build a scene that uses every setting of the force. */
void buildSceneWithAllSettings(Scene& scene) {
    Random random(1);
    buildMixture(scene, 4, 6, 0.7, random);
    scene.addAtomBody(1, {}, 5, 0, random);
    FixedPotential potential("b", random.drawGrid({4, 5, 6}, random.drawSteps(0.4)), -1.5);
    potential.boundary = {Boundary::Periodic, Boundary::Zero, Boundary::Clamped};
    potential.types = {1};
    potential.cellCenter = Vec3(3, 0.2, 0.3);
    scene.force->addFixedPotential(potential);
    scene.force->addParticleDiffusion({{16, 18}, {0.01, 0.02}, 280});
    scene.force->addBodyExclusion(0, 2);
    scene.force->addParticleExclusion(1, 17);
    scene.force->setInterpolation(GridBodyForce::Linear);
    scene.force->setPairRule(GridBodyForce::OneWay);
    scene.force->setForceGroup(3);
    scene.setBox(diagonalMatrix(6, 6, 6));
}

} // namespace

TEST(Serialization, ForceRoundTrip) {
    Scene scene;
    buildSceneWithAllSettings(scene);
    const std::string xml = toXml(*scene.force);
    const auto copy = fromXml<GridBodyForce>(xml);
    EXPECT_EQ(toXml(*copy), xml);
    EXPECT_EQ(copy->getForceGroup(), 3);
    EXPECT_EQ(copy->getBodyParameters(0).makeup, BodyMakeup::Frame);
    EXPECT_EQ(copy->getFixedPotentialParameters(1).grid.getValues(),
              scene.force->getFixedPotentialParameters(1).grid.getValues());
}

TEST(Serialization, GridDeduplication) {
    Random random(2);
    for (const int bytes : {4, 8}) {
        const Grid grid = tabulateGrid({30, 30, 30}, random.drawSteps(0.1), [&](Vec3) {
            return bytes == 4 ? static_cast<float>(random.drawUniform(0, 1)) : random.drawUniform(0, 1);
        });
        BodyType type = createPlainType();
        type.addDensity("a", grid);
        type.addPotential("b", grid);
        GridBodyForce force;
        force.addBodyType(type);
        force.addBodyType(type);
        force.addFixedPotential({"c", grid});
        const std::string xml = toXml(force);
        EXPECT_LT(xml.size(), 27000 * bytes * 4 / 3 + 3000);
        const auto copy = fromXml<GridBodyForce>(xml);
        const Grid& restored = copy->getFixedPotentialParameters(0).grid;
        EXPECT_EQ(restored.getValues(), grid.getValues());
        EXPECT_EQ(&restored.getValues(), &copy->getBodyType(1).getDensities().at("a").getValues());
    }
}

TEST(Serialization, TextRoundTrip) {
    for (const std::string key : {"", "a<b>\"c\"&d", "&#x41;", "%41 =x,\t\n", "Ångström 电荷"}) {
        GridBodyForce force;
        force.setName("name " + key);
        force.addParticleSet({key, {}, {}});
        const auto copy = fromXml<GridBodyForce>(toXml(force));
        EXPECT_EQ(copy->getName(), "name " + key);
        EXPECT_EQ(copy->getParticleSetParameters(0).key, key);
    }
}

TEST(Serialization, InvalidDocuments) {
    Scene scene;
    buildSceneWithAllSettings(scene);
    const std::string xml = toXml(*scene.force);
    // Truncate at line ends and inside values only: inside a name, OpenMM's parser reads past its buffer.
    bool inValue = false;
    for (size_t length = xml.find("<BodyTypes"); length < xml.find("<End"); length++) {
        inValue = inValue != (xml[length - 1] == '"');
        if (xml[length] == '\n' || (inValue && length % 37 == 0)) {
            ASSERT_TRUE(isRejected([&] { fromXml<GridBodyForce>(xml.substr(0, length)); }, {"truncated"}))
                << length;
        }
    }
    const size_t values = xml.find("values=") + 40;
    EXPECT_TRUE(isRejected([&] { fromXml<GridBodyForce>(std::string(xml).erase(values, 4)); },
                           {"values", "damaged"}));
    EXPECT_TRUE(
        isRejected([&] { fromXml<GridBodyForce>(std::string(xml).replace(values, 1, "!")); }, {"base64"}));
    EXPECT_TRUE(isRejected(
        [&] {
            fromXml<GridBodyForce>(std::string(xml).replace(xml.find("version=\"4\""), 11, "version=\"99\""));
        },
        {"version 99"}));
}

TEST_P(Restart, IdenticalTrajectory) {
    // With seed 0 the Context draws a seed, which only a checkpoint restores.
    for (const int seed : {0, 5}) {
        Scene scene;
        buildSceneWithAllSettings(scene);
        RigidBrownianIntegrator integrator(RoomTemperature, 0.002);
        integrator.setRandomNumberSeed(seed);
        integrator.setFriction(20);
        const auto context = scene.createContext(GetParam(), integrator);
        integrator.step(7);
        std::stringstream checkpoint;
        context->createCheckpoint(checkpoint);
        const std::string state = toXml(context->getState(State::Positions | State::IntegratorParameters));
        integrator.step(9);

        const auto system = fromXml<OpenMM::System>(toXml(scene.system));
        for (const bool useCheckpoint : {true, false}) {
            const auto copy = fromXml<RigidBrownianIntegrator>(toXml(integrator));
            const auto restarted = GetParam().createContext(*system, *copy);
            if (useCheckpoint)
                restarted->loadCheckpoint(checkpoint);
            else
                restarted->setState(*fromXml<State>(state));
            copy->step(4);
            copy->step(5);
            EXPECT_EQ(getPositions(*restarted) == getPositions(*context), useCheckpoint || seed != 0)
                << seed << " " << useCheckpoint;
        }
    }
}

TEST(Seeds, ExplicitSeedOverridesState) {
    Scene scene;
    scene.addParticle({});
    RigidBrownianIntegrator first(RoomTemperature, 0.01);
    RigidBrownianIntegrator second(RoomTemperature, 0.01);
    second.setRandomNumberSeed(3);
    const auto a = scene.createContext(Backend::getReference(), first);
    const auto b = scene.createContext(Backend::getReference(), second);
    b->setState(a->getState(State::Positions | State::IntegratorParameters));
    first.step(1);
    second.step(1);
    EXPECT_NE(getPositions(*a), getPositions(*b));
}

} // namespace GridBodyPlugin
