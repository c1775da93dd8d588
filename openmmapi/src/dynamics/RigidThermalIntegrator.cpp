#include "gridbody/RigidThermalIntegrator.h"
#include "gridbody/internal/GridChecks.h"
#include "openmm/CompoundIntegrator.h"
#include "openmm/internal/ContextImpl.h"
#include "openmm/internal/OSRngSeed.h"
#include <algorithm>
#include <istream>
#include <ostream>

namespace GridBodyPlugin {

namespace {

/** Version 1 stores only the seed. */
constexpr int StateVersion = 2;

void requireStateVersion(int version) {
    if (version < 1 || version > StateVersion)
        throwException("Rigid integrator: the saved state is from another integrator, or has version ",
                       version, "; this release reads versions up to ", StateVersion, ".");
}

template <class Value>
void writeBinary(std::ostream& stream, Value value) {
    stream.write(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <class Value>
Value readBinary(std::istream& stream) {
    Value value{};
    if (!stream.read(reinterpret_cast<char*>(&value), sizeof(value)))
        throwException(
            "Rigid integrator: the checkpoint is truncated, or was written with another integrator.");
    return value;
}

/** Validate a temperature or diffusion grid, and return its minimum value. */
double validateBathGrid(const std::string& name, const FixedGrid& field) {
    validateFixedGrid(name, field);
    requirePositive(name + ": the scale", field.scale);
    if (std::ranges::contains(field.boundary, Boundary::Zero))
        throwException(name, ": a boundary is Zero; each must be Clamped or Periodic.");
    return std::ranges::min(field.grid.getValues());
}

void validateDiffusionGrid(int index, const DiffusionGrid& field) {
    const std::string name = formatMessage("Diffusion grid ", index);
    requirePositive(name + ": the minimum value", validateBathGrid(name, field));
    for (int axis = 0; axis < 3; axis++)
        requirePositive(name + ": an axis factor", field.axisFactors[axis]);
    if (field.axisFactors != Vec3(1, 1, 1) && (field.particles.empty() || !field.bodies.empty()))
        throwException(name, ": axisFactors is ", field.axisFactors,
                       ", so the grid must list particles and no bodies.");
}

std::vector<RigidThermalIntegrator*> listThermalIntegrators(OpenMM::Integrator& integrator) {
    if (auto* thermal = dynamic_cast<RigidThermalIntegrator*>(&integrator))
        return {thermal};
    std::vector<RigidThermalIntegrator*> members;
    auto* compound = dynamic_cast<OpenMM::CompoundIntegrator*>(&integrator);
    for (int i = 0; compound != nullptr && i < compound->getNumIntegrators(); i++)
        std::ranges::copy(listThermalIntegrators(compound->getIntegrator(i)), std::back_inserter(members));
    return members;
}

} // namespace

RigidThermalIntegrator::RigidThermalIntegrator(Dynamics dynamics, double temperature, double stepSize)
    : RigidIntegrator(dynamics, stepSize) {
    setTemperature(temperature);
}

void RigidThermalIntegrator::setTemperature(double value) {
    requireNonNegative("Rigid integrator: the temperature", value);
    editSettings().temperature = value;
}

void RigidThermalIntegrator::setFriction(double value) {
    (getSettings().dynamics == Dynamics::Brownian ? requirePositive : requireNonNegative)(
        "Rigid integrator: the friction", value);
    editSettings().friction = value;
}

void RigidThermalIntegrator::setRandomNumberSeed(int value) {
    chosenSeed = value;
    editSettings().seed = value != 0 ? value : osrngseed();
    editSettings().noiseEpoch = 0;
    firstUnusedStep = 0;
}

const FixedGrid& RigidThermalIntegrator::getTemperatureGrid() const {
    const std::optional<FixedGrid>& field = getSettings().temperatureGrid;
    if (!field)
        throwException("Rigid integrator: no temperature grid is set.");
    return *field;
}

void RigidThermalIntegrator::setTemperatureGrid(const FixedGrid& field) {
    requireUnit("Temperature grid", field.grid);
    requireNonNegative("Temperature grid: the minimum value", validateBathGrid("Temperature grid", field));
    editSettings().temperatureGrid = field;
}

int RigidThermalIntegrator::addDiffusionGrid(const DiffusionGrid& field) {
    validateDiffusionGrid(getNumDiffusionGrids(), field);
    editSettings().diffusionGrids.push_back(field);
    return getNumDiffusionGrids() - 1;
}

const DiffusionGrid& RigidThermalIntegrator::getDiffusionGridParameters(int index) const {
    requireIndex(index, getNumDiffusionGrids(), "Rigid integrator: the diffusion grid");
    return getSettings().diffusionGrids[index];
}

void RigidThermalIntegrator::setDiffusionGridParameters(int index, const DiffusionGrid& field) {
    getDiffusionGridParameters(index);
    validateDiffusionGrid(index, field);
    editSettings().diffusionGrids[index] = field;
}

void RigidThermalIntegrator::initialize(OpenMM::ContextImpl& contextImpl) {
    RigidIntegrator::initialize(contextImpl);
    setRandomNumberSeed(chosenSeed);
}

void RigidThermalIntegrator::selectUnusedNoise() {
    if (context != nullptr && context->getStepCount() < firstUnusedStep) {
        editSettings().noiseEpoch = static_cast<int>(static_cast<unsigned int>(getSettings().noiseEpoch) + 1);
        firstUnusedStep = context->getStepCount();
    }
}

void RigidThermalIntegrator::recordUsedNoise() {
    // The members of a CompoundIntegrator share the step count, and may share the seed.
    for (RigidThermalIntegrator* member : listThermalIntegrators(context->getIntegrator())) {
        if (member->getSettings().seed != getSettings().seed)
            continue;
        member->firstUnusedStep = context->getStepCount();
        if (member->getSettings().noiseEpoch != getSettings().noiseEpoch)
            member->editSettings().noiseEpoch = getSettings().noiseEpoch;
    }
}

void RigidThermalIntegrator::createCheckpoint(std::ostream& stream) const {
    writeBinary(stream, StateVersion);
    writeBinary(stream, getSettings().seed);
    writeBinary(stream, getSettings().noiseEpoch);
    writeBinary(stream, firstUnusedStep);
}

void RigidThermalIntegrator::loadCheckpoint(std::istream& stream) {
    const auto version = readBinary<int>(stream);
    requireStateVersion(version);
    editSettings().seed = readBinary<int>(stream);
    editSettings().noiseEpoch = version > 1 ? readBinary<int>(stream) : 0;
    firstUnusedStep = version > 1 ? readBinary<long long>(stream) : 0;
}

void RigidThermalIntegrator::serializeParameters(OpenMM::SerializationNode& node) const {
    node.setIntProperty("gridBodyVersion", StateVersion)
        .setIntProperty("seed", getSettings().seed)
        .setIntProperty("noiseEpoch", getSettings().noiseEpoch)
        .setLongProperty("firstUnusedStep", firstUnusedStep);
}

void RigidThermalIntegrator::deserializeParameters(const OpenMM::SerializationNode& node) {
    if (!node.hasProperty("gridBodyVersion"))
        return;
    requireStateVersion(node.getIntProperty("gridBodyVersion"));
    if (chosenSeed == 0 || node.getIntProperty("seed") != getSettings().seed)
        return;
    // The maximum prevents reuse of noise that this Context has drawn since the State was saved.
    const auto [epoch, step] =
        std::max(std::pair(getSettings().noiseEpoch, firstUnusedStep),
                 std::pair(node.getIntProperty("noiseEpoch", 0), node.getLongProperty("firstUnusedStep", 0)));
    editSettings().noiseEpoch = epoch;
    firstUnusedStep = step;
}

} // namespace GridBodyPlugin
