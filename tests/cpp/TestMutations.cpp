// Fuzz tests of the parsers. Each input must give a result or an OpenMMException. Memory errors are detected
// under the sanitizers. GRIDBODY_LONG_TESTS multiplies the number of inputs by 20.

#include "Scene.h"
#include "gridtools/NumberParser.h"
#include "gridtools/OpenDx.h"
#include "openmm/serialization/SerializationProxy.h"

using OpenMM::SerializationNode;

namespace GridBodyPlugin {

namespace {

int getTrialCount() {
    return std::getenv("GRIDBODY_LONG_TESTS") == nullptr ? 3000 : 60000;
}

size_t drawIndex(Random& random, size_t count) {
    return std::min(static_cast<size_t>(random.drawUniform(0, static_cast<double>(count))), count - 1);
}

std::string mutateText(std::string text, Random& random) {
    const std::array words{"",      "-1",  "0",    "2147483647", "-2147483648", "9223372036854775807",
                           "1e999", "nan", "%",    ":",          "=",           "#",
                           "+",     "f8:", "////", "\n"};
    const size_t offset = drawIndex(
        random, random.drawUniform(0, 1) < 0.5 ? text.size() + 1 : std::min<size_t>(text.size() + 1, 8));
    switch (drawIndex(random, 4)) {
    case 0:
        return words[drawIndex(random, words.size())];
    case 1:
        return text.replace(offset, drawIndex(random, 4), words[drawIndex(random, words.size())]);
    case 2:
        return text.replace(offset, 1, 1, static_cast<char>(drawIndex(random, 256)));
    default:
        return text.substr(0, offset);
    }
}

void mutateNode(SerializationNode& root, Random& random) {
    std::vector<SerializationNode*> nodes{&root};
    std::vector<std::pair<SerializationNode*, std::string>> properties;
    for (size_t i = 0; i < nodes.size(); i++) {
        for (const auto& [name, value] : nodes[i]->getProperties())
            properties.emplace_back(nodes[i], name);
        for (SerializationNode& child : nodes[i]->getChildren())
            nodes.push_back(&child);
    }
    if (random.drawUniform(0, 1) < 0.1) {
        const SerializationNode copy = *nodes[drawIndex(random, nodes.size())];
        *nodes[1 + drawIndex(random, nodes.size() - 1)] = copy;
        return;
    }
    const auto& [node, name] = properties[drawIndex(random, properties.size())];
    node->setStringProperty(name, mutateText(node->getStringProperty(name), random));
}

/** Each object that loads is passed to `use`, because an invalid index has no effect before that. */
template <class Object, class Use>
void expectRejectionsWithoutCrash(const Object& original, Use use) {
    const auto& proxy = OpenMM::SerializationProxy::getProxy(typeid(original));
    SerializationNode clean;
    proxy.serialize(&original, clean);
    Random random(1);
    int rejectionCount = 0;
    for (int trial = 0; trial < getTrialCount(); trial++) {
        SerializationNode node = clean;
        for (int count = 0; count <= trial % 3; count++)
            mutateNode(node, random);
        try {
            std::unique_ptr<Object> loaded(static_cast<Object*>(proxy.deserialize(node)));
            [[maybe_unused]] const ScopedLeakCheckDisabler leakCheckDisabler;
            use(std::move(loaded));
        } catch (const OpenMM::OpenMMException&) {
            rejectionCount++;
        }
    }
    EXPECT_GT(rejectionCount, getTrialCount() / 10);
    EXPECT_LT(rejectionCount, getTrialCount());
}

void buildSmallScene(Scene& scene) {
    Random random(1);
    BodyType type = createPlainType();
    type.addDensity("a", random.drawGrid({2, 1, 2}, random.drawSteps(0.2)));
    type.addPotential("a", random.drawGrid({3, 2, 2}, random.drawSteps(0.5)));
    scene.force->addBodyType(type);
    scene.scatterBodies(2, 0.3, random);
    scene.scatterParticles("a", 2, 0.5, random);
    scene.force->addFixedPotential(
        {"a", FixedGrid(random.drawGrid({2, 2, 2}, random.drawSteps(1)), Boundary::Periodic)});
    scene.force->addGlobalParameter("g", 2);
    scene.force->setKeyScale("a", "g");
    scene.force->addParticleSet({.key = "a",
                                 .particles = {8},
                                 .weights = {1},
                                 .expression = "g*p*value",
                                 .parameters = {{"p", {3}}}});
    scene.force->addParticleFriction({.particles = {9}, .rates = {5}});
    scene.force->addBodyExclusion(0, 1);
    scene.force->addParticleExclusion(0, 8);
}

} // namespace

TEST(Mutations, Force) {
    Scene scene;
    buildSmallScene(scene);
    const GridBodyForce original = *scene.force;
    expectRejectionsWithoutCrash(original, [&](std::unique_ptr<GridBodyForce> force) {
        scene.system.removeForce(0);
        scene.system.addForce(force.release());
        scene.evaluate(Backend::getReference());
    });
}

TEST(Mutations, Integrator) {
    Scene scene;
    buildSmallScene(scene);
    RigidLangevinIntegrator original(300, 0.01);
    original.setBodyControl(1, {.pinPosition = true, .force = {1, 2, 3}, .torque = {}});
    original.setTemperatureGrid({createPointDensity({}, 300), Boundary::Clamped});
    DiffusionGrid grid(FixedGrid(createPointDensity({}, 2), Boundary::Periodic));
    grid.particles = {8};
    original.addDiffusionGrid(grid);
    expectRejectionsWithoutCrash(original, [&](std::unique_ptr<RigidLangevinIntegrator> integrator) {
        const auto context = scene.createContext(Backend::getReference(), *integrator);
        integrator->step(1);
    });
}

TEST(Mutations, NumberParser) {
    Random random(1);
    for (int trial = 0; trial < getTrialCount(); trial++) {
        std::string text = "1.5 -2e-3,+7\t# 9\r\n1e400 .5 end";
        for (int count = 0; count <= trial % 5; count++)
            text = mutateText(text, random);
        // The buffer has no terminator or spare capacity, so that a read beyond its end is detected.
        const std::vector<char> bytes(text.begin(), text.end());
        size_t stop = 0;
        const std::vector<double> numbers = parseNumbers({bytes.data(), bytes.size()}, 0, stop);
        ASSERT_LE(stop, text.size());
        const std::string written = formatNumbers(numbers, 3, 0);
        ASSERT_EQ(formatNumbers(parseNumbers(written, 0, stop), 3, 0), written);
    }
}

TEST(Mutations, OpenDx) {
    const std::string header = "object 1 class gridpositions counts 1 1 2\norigin 0 0 0 # x\ndelta 1 0 0\r\n"
                               "delta 0 1 0\ndelta 0 0 1\nobject 3 class array type float rank 0 items 2 ";
    Random random(1);
    int rejectionCount = 0;
    for (int trial = 0; trial < getTrialCount(); trial++) {
        std::string text = mutateText(
            header + (trial % 2 == 0 ? "data follows\n1,5 2\nend" : "binary follows\n12345678"), random);
        try {
            const OpenDxMap map = parseOpenDx("a.dx", [&](size_t) { return std::exchange(text, ""); });
            ASSERT_EQ(std::ssize(map.values), map.shape[0] * map.shape[1] * map.shape[2]);
        } catch (const OpenMM::OpenMMException& error) {
            ASSERT_TRUE(std::string(error.what()).starts_with("a.dx")) << error.what();
            rejectionCount++;
        }
    }
    EXPECT_GT(rejectionCount, getTrialCount() / 10);
    EXPECT_LT(rejectionCount, getTrialCount());
}

} // namespace GridBodyPlugin
