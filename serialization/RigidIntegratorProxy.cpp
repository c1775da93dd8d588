#include "GridTable.h"
#include "gridbody/RigidThermalIntegrator.h"
#include "openmm/serialization/SerializationProxy.h"

namespace GridBodyPlugin {

namespace {

/**
 * Version 1 lacks axis factors, overdamped parts and temperatureGridActsOnBodies. Versions 1 and 2 lack
 * validatesStepSize and correctsDiffusion; they load as plain BAOAB, so that stored runs continue exactly.
 */
constexpr int IntegratorVersion = 3;

void writeCommon(const RigidIntegrator& integrator, SerializationNode& node) {
    node.setDoubleProperty("stepSize", integrator.getStepSize())
        .setDoubleProperty("constraintTolerance", integrator.getConstraintTolerance())
        .setIntProperty("integrationForceGroups", integrator.getIntegrationForceGroups())
        .setIntProperty("slowForceGroups", integrator.getSlowForceGroups())
        .setIntProperty("slowInterval", integrator.getSlowInterval());
    SerializationNode& controls = node.createChildNode("BodyControls");
    for (const auto& [body, control] : integrator.getBodyControls())
        setArray(controls.createChildNode("Control")
                     .setIntProperty("body", body)
                     .setBoolProperty("pinPosition", control.pinPosition)
                     .setBoolProperty("pinOrientation", control.pinOrientation),
                 "load", std::vector{control.force, control.torque});
}

void readCommon(const SerializationNode& node, RigidIntegrator& integrator) {
    integrator.setConstraintTolerance(node.getDoubleProperty("constraintTolerance"));
    integrator.setIntegrationForceGroups(node.getIntProperty("integrationForceGroups"));
    integrator.setSlowForceGroups(node.getIntProperty("slowForceGroups"),
                                  node.getIntProperty("slowInterval"));
    for (const SerializationNode& child : node.getChildNode("BodyControls").getChildren()) {
        const std::vector<Vec3> load = getVectors(child, "load", 2);
        integrator.setBodyControl(child.getIntProperty("body"),
                                  {.pinPosition = child.getBoolProperty("pinPosition"),
                                   .pinOrientation = child.getBoolProperty("pinOrientation"),
                                   .force = load[0],
                                   .torque = load[1]});
    }
}

void writeBath(const RigidThermalIntegrator& integrator, SerializationNode& node) {
    node.setDoubleProperty("temperature", integrator.getTemperature())
        .setDoubleProperty("friction", integrator.getFriction())
        .setBoolProperty("temperatureGridActsOnBodies", integrator.getTemperatureGridActsOnBodies())
        .setBoolProperty("validatesStepSize", integrator.getValidatesStepSize())
        .setIntProperty("randomSeed", integrator.getRandomNumberSeed());
    GridWriter grids;
    if (integrator.hasTemperatureGrid())
        grids.write(node.createChildNode("TemperatureGrid"), integrator.getTemperatureGrid());
    for (int i = 0; i < integrator.getNumDiffusionGrids(); i++) {
        const DiffusionGrid& field = integrator.getDiffusionGridParameters(i);
        SerializationNode& child = node.createChildNode("DiffusionGrid");
        grids.write(child, field);
        setArray(child, "bodies", field.bodies);
        setArray(child, "particles", field.particles);
        setArray(child, "axisFactors", std::vector{field.axisFactors});
    }
    grids.finish(node);
}

void readBath(const SerializationNode& node, RigidThermalIntegrator& integrator) {
    integrator.setFriction(node.getDoubleProperty("friction"));
    integrator.setRandomNumberSeed(node.getIntProperty("randomSeed"));
    integrator.setTemperatureGridActsOnBodies(node.getBoolProperty("temperatureGridActsOnBodies", true));
    integrator.setValidatesStepSize(node.getBoolProperty("validatesStepSize", true));
    const GridReader grids(node);
    for (const SerializationNode& child : node.getChildren()) {
        if (child.getName() == "TemperatureGrid")
            integrator.setTemperatureGrid(grids.readFixedGrid(child));
        else if (child.getName() == "DiffusionGrid") {
            DiffusionGrid field(grids.readFixedGrid(child));
            field.bodies = getIntegers(child, "bodies");
            field.particles = getIntegers(child, "particles");
            if (node.getIntProperty("version") > 1)
                field.axisFactors = getVectors(child, "axisFactors", 1)[0];
            integrator.addDiffusionGrid(field);
        }
    }
}

template <class Integrator>
class RigidIntegratorProxy : public OpenMM::SerializationProxy {
public:
    using SerializationProxy::SerializationProxy;

    void serialize(const void* object, SerializationNode& node) const override {
        const auto& integrator = *static_cast<const Integrator*>(object);
        writeCommon(integrator, node);
        if constexpr (IsThermal)
            writeBath(integrator, node);
        if constexpr (IsLangevin)
            node.setBoolProperty("overdampedBodies", integrator.getOverdampedBodies())
                .setBoolProperty("correctsDiffusion", integrator.getCorrectsDiffusion())
                .setBoolProperty("overdampedParticles", integrator.getOverdampedParticles());
        writeVersionAndEndMarker(node, IntegratorVersion);
    }

    void* deserialize(const SerializationNode& node) const override {
        validateVersionAndEndMarker(node, getTypeName(), IntegratorVersion);
        const double stepSize = node.getDoubleProperty("stepSize");
        std::unique_ptr<Integrator> integrator;
        if constexpr (IsThermal) {
            integrator = std::make_unique<Integrator>(node.getDoubleProperty("temperature"), stepSize);
            readBath(node, *integrator);
        } else
            integrator = std::make_unique<Integrator>(stepSize);
        if constexpr (IsLangevin) {
            integrator->setCorrectsDiffusion(node.getBoolProperty("correctsDiffusion", false));
            integrator->setOverdampedBodies(node.getBoolProperty("overdampedBodies", false));
            integrator->setOverdampedParticles(node.getBoolProperty("overdampedParticles", false));
        }
        readCommon(node, *integrator);
        return integrator.release();
    }

private:
    static constexpr bool IsThermal = std::is_base_of_v<RigidThermalIntegrator, Integrator>;
    static constexpr bool IsLangevin = std::is_same_v<RigidLangevinIntegrator, Integrator>;
};

template <class Integrator>
void registerProxy(const char* name) {
    OpenMM::SerializationProxy::registerProxy(typeid(Integrator), new RigidIntegratorProxy<Integrator>(name));
}

__attribute__((constructor)) void registerIntegratorProxies() {
    registerProxy<RigidBrownianIntegrator>("RigidBrownianIntegrator");
    registerProxy<RigidLangevinIntegrator>("RigidLangevinIntegrator");
    registerProxy<RigidVerletIntegrator>("RigidVerletIntegrator");
}

} // namespace

} // namespace GridBodyPlugin
