#include "GridTable.h"
#include "gridbody/GridBodyForce.h"
#include "gridbody/internal/Errors.h"
#include "openmm/serialization/SerializationProxy.h"

namespace GridBodyPlugin {

namespace {

/** Version 2 adds replicas; 3 solvents, sites and interactions; and 4 effective sites and far fields. */
constexpr int ForceVersion = 4;

/** Bodies that differ only in their particles' indices share one <Layout>. */
void writeBodies(const GridBodyForce& force, SerializationNode& node) {
    std::map<std::vector<double>, int> layoutIndices;
    std::vector<int> types;
    std::vector<int> layouts;
    std::vector<int> particles;
    for (int i = 0; i < force.getNumBodies(); i++) {
        const Body& body = force.getBodyParameters(i);
        std::vector<double> signature{static_cast<double>(body.makeup)};
        for (const Vec3& point : body.coordinates)
            signature.insert(signature.end(), {point[0], point[1], point[2]});
        const auto [entry, isNew] = layoutIndices.try_emplace(signature, layoutIndices.size());
        if (isNew)
            setArray(node.createChildNode("Layout").setIntProperty("makeup", std::to_underlying(body.makeup)),
                     "coordinates", body.coordinates);
        types.push_back(body.type);
        layouts.push_back(entry->second);
        particles.insert(particles.end(), body.particles.begin(), body.particles.end());
    }
    setArray(node, "types", types);
    setArray(node, "layouts", layouts);
    setArray(node, "particles", particles);
}

void readBodies(const SerializationNode& node, GridBodyForce& force) {
    std::vector<Body> templates;
    for (const SerializationNode& layout : node.getChildren())
        templates.push_back({0,
                             {},
                             getVectors(layout, "coordinates"),
                             static_cast<BodyMakeup>(layout.getIntProperty("makeup"))});
    const std::vector<int> types = getIntegers(node, "types");
    const std::vector<int> layouts = getIntegers(node, "layouts", static_cast<long long>(types.size()));
    long long numParticles = 0;
    for (const int layout : layouts) {
        requireIndex(layout, templates.size(), "<Bodies>: a layout");
        numParticles += static_cast<long long>(templates[layout].coordinates.size());
    }
    const std::vector<int> particles = getIntegers(node, "particles", numParticles);
    auto next = particles.begin();
    for (size_t i = 0; i < types.size(); i++) {
        Body& body = templates[layouts[i]];
        const auto first = std::exchange(next, next + static_cast<ptrdiff_t>(body.coordinates.size()));
        body.type = types[i];
        body.particles.assign(first, next);
        force.addBody(body);
    }
}

template <class Getter>
void writePairs(SerializationNode& node, int count, Getter get) {
    std::vector<int> first(count);
    std::vector<int> second(count);
    for (int i = 0; i < count; i++)
        std::tie(first[i], second[i]) = get(i);
    setArray(node, "first", first);
    setArray(node, "second", second);
}

template <class Adder>
void readPairs(const SerializationNode& node, Adder add) {
    const std::vector<int> first = getIntegers(node, "first");
    const std::vector<int> second = getIntegers(node, "second", static_cast<long long>(first.size()));
    for (size_t i = 0; i < first.size(); i++)
        add(first[i], second[i]);
}

void writeParticles(const GridBodyForce& force, SerializationNode& node) {
    SerializationNode& sets = node.createChildNode("ParticleSets");
    for (int i = 0; i < force.getNumParticleSets(); i++) {
        const ParticleSet& set = force.getParticleSetParameters(i);
        SerializationNode& child = sets.createChildNode("Set");
        setText(child, "key", set.key);
        setArray(child, "particles", set.particles);
        setArray(child, "weights", set.weights);
        setText(child, "expression", set.expression);
        for (const auto& [name, values] : set.parameters) {
            SerializationNode& parameter = child.createChildNode("Parameter");
            setText(parameter, "name", name);
            setArray(parameter, "values", values);
        }
    }
    SerializationNode& diffusions = node.createChildNode("ParticleDiffusions");
    for (int i = 0; i < force.getNumParticleDiffusions(); i++) {
        const ParticleDiffusion& entry = force.getParticleDiffusionParameters(i);
        SerializationNode& child = diffusions.createChildNode("Diffusion");
        child.setDoubleProperty("temperature", entry.temperature);
        setArray(child, "particles", entry.particles);
        setArray(child, "coefficients", entry.coefficients);
    }
    SerializationNode& frictions = node.createChildNode("ParticleFrictions");
    for (int i = 0; i < force.getNumParticleFrictions(); i++) {
        SerializationNode& child = frictions.createChildNode("Friction");
        setArray(child, "particles", force.getParticleFrictionParameters(i).particles);
        setArray(child, "rates", force.getParticleFrictionParameters(i).rates);
    }
}

void readParticles(const SerializationNode& node, GridBodyForce& force) {
    for (const SerializationNode& child : node.getChildNode("ParticleSets").getChildren()) {
        ParticleSet set{getText(child, "key"), getIntegers(child, "particles"), getNumbers(child, "weights"),
                        getText(child, "expression")};
        for (const SerializationNode& parameter : child.getChildren())
            set.parameters[getText(parameter, "name")] = getNumbers(parameter, "values");
        force.addParticleSet(set);
    }
    for (const SerializationNode& child : node.getChildNode("ParticleFrictions").getChildren())
        force.addParticleFriction({getIntegers(child, "particles"), getNumbers(child, "rates")});
    for (const SerializationNode& child : node.getChildNode("ParticleDiffusions").getChildren())
        force.addParticleDiffusion({getIntegers(child, "particles"), getNumbers(child, "coefficients"),
                                    child.getDoubleProperty("temperature")});
}

void writeGlobals(const GridBodyForce& force, SerializationNode& node) {
    for (int i = 0; i < force.getNumGlobalParameters(); i++)
        setText(node.createChildNode("Parameter")
                    .setDoubleProperty("default", force.getGlobalParameterDefaultValue(i)),
                "name", force.getGlobalParameterName(i));
    for (const std::string& key : force.getInteractionKeys()) {
        const Interaction interaction = force.getInteraction(key);
        SerializationNode& child =
            node.createChildNode(force.hasInteraction(key) ? "Interaction" : "KeyScale");
        setText(child, "key", key);
        setText(child, "name", interaction.scaleParameter);
        if (force.hasInteraction(key))
            child.setIntProperty("pairRule", interaction.pairRule)
                .setIntProperty("interpolation", interaction.interpolation);
    }
    for (int i = 0; i < force.getNumEnergyParameterDerivatives(); i++)
        setText(node.createChildNode("Derivative"), "name", force.getEnergyParameterDerivativeName(i));
}

void readGlobals(const SerializationNode& node, GridBodyForce& force) {
    for (const SerializationNode& child : node.getChildren()) {
        if (child.getName() == "Parameter")
            force.addGlobalParameter(getText(child, "name"), child.getDoubleProperty("default"));
        else if (child.getName() == "KeyScale")
            force.setKeyScale(getText(child, "key"), getText(child, "name"));
        else if (child.getName() == "Interaction")
            force.setInteraction(
                getText(child, "key"),
                {.pairRule = static_cast<GridBodyForce::PairRule>(child.getIntProperty("pairRule")),
                 .interpolation =
                     static_cast<GridBodyForce::Interpolation>(child.getIntProperty("interpolation")),
                 .scaleParameter = getText(child, "name")});
        else
            force.addEnergyParameterDerivative(getText(child, "name"));
    }
}

class GridBodyForceProxy : public OpenMM::SerializationProxy {
public:
    GridBodyForceProxy() : SerializationProxy("GridBodyForce") {}

    void serialize(const void* object, SerializationNode& node) const override {
        const auto& force = *static_cast<const GridBodyForce*>(object);
        setText(node, "name", force.getName());
        node.setIntProperty("forceGroup", force.getForceGroup())
            .setIntProperty("gridGridForceGroup", force.getGridGridForceGroup())
            .setIntProperty("interpolation", force.getInterpolation())
            .setIntProperty("pairRule", force.getPairRule())
            .setIntProperty("replicas", force.getNumReplicas())
            .setBoolProperty("usesPeriodic", force.usesPeriodicBoundaryConditions());

        GridWriter grids;
        SerializationNode& types = node.createChildNode("BodyTypes");
        for (int i = 0; i < force.getNumBodyTypes(); i++)
            grids.write(types.createChildNode("BodyType"), force.getBodyType(i));
        SerializationNode& fixed = node.createChildNode("FixedPotentials");
        for (int i = 0; i < force.getNumFixedPotentials(); i++) {
            const FixedPotential& potential = force.getFixedPotentialParameters(i);
            SerializationNode& child = fixed.createChildNode("FixedPotential");
            grids.write(child, potential);
            setText(child, "key", potential.key);
            setArray(child, "types", potential.types);
        }
        writeGlobals(force, node.createChildNode("GlobalParameters"));
        writeBodies(force, node.createChildNode("Bodies"));
        writeParticles(force, node);
        writePairs(node.createChildNode("BodyExclusions"), force.getNumBodyExclusions(),
                   [&](int i) { return force.getBodyExclusionParameters(i); });
        writePairs(node.createChildNode("ParticleExclusions"), force.getNumParticleExclusions(),
                   [&](int i) { return force.getParticleExclusionParameters(i); });
        grids.finish(node);
        writeVersionAndEndMarker(node, ForceVersion);
    }

    void* deserialize(const SerializationNode& node) const override {
        validateVersionAndEndMarker(node, getTypeName(), ForceVersion);
        auto force = std::make_unique<GridBodyForce>();
        force->setName(getText(node, "name"));
        force->setForceGroup(node.getIntProperty("forceGroup"));
        force->setGridGridForceGroup(node.getIntProperty("gridGridForceGroup"));
        force->setInterpolation(
            static_cast<GridBodyForce::Interpolation>(node.getIntProperty("interpolation")));
        force->setPairRule(static_cast<GridBodyForce::PairRule>(node.getIntProperty("pairRule")));
        force->setNumReplicas(node.getIntProperty("replicas", 1));
        force->setUsesPeriodicBoundaryConditions(node.getBoolProperty("usesPeriodic"));

        const GridReader grids(node);
        for (const SerializationNode& child : node.getChildNode("BodyTypes").getChildren())
            force->addBodyType(grids.readBodyType(child));
        for (const SerializationNode& child : node.getChildNode("FixedPotentials").getChildren()) {
            FixedPotential potential(getText(child, "key"), grids.readFixedGrid(child));
            potential.types = getIntegers(child, "types");
            force->addFixedPotential(potential);
        }
        readGlobals(node.getChildNode("GlobalParameters"), *force);
        readBodies(node.getChildNode("Bodies"), *force);
        readParticles(node, *force);
        readPairs(node.getChildNode("BodyExclusions"), [&](int a, int b) { force->addBodyExclusion(a, b); });
        readPairs(node.getChildNode("ParticleExclusions"),
                  [&](int body, int particle) { force->addParticleExclusion(body, particle); });
        return force.release();
    }
};

__attribute__((constructor)) void registerForceProxy() {
    OpenMM::SerializationProxy::registerProxy(typeid(GridBodyForce), new GridBodyForceProxy());
}

} // namespace

} // namespace GridBodyPlugin
