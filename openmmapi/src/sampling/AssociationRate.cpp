#include "gridbody/AssociationRate.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/SystemQueries.h"
#include "gridbody/internal/sampling/WalkerEnsemble.h"
#include "openmm/VerletIntegrator.h"
#include <chrono>

namespace GridBodyPlugin {

namespace {

/** A checkpoint is this line, a hash of the inputs, a hash of the state, and the state. */
constexpr std::string_view CheckpointHeader = "GridBody association checkpoint 1\n";
constexpr int MaxStepLimit = 2000000000;

void validateOptions(const AssociationOptions& options) {
    const std::string prefix = "computeAssociationRate: ";
    requirePositive(prefix + "relativeError", options.relativeError);
    requireNonNegative(prefix + "attractionScale", options.attractionScale);
    requirePositive(prefix + "stepScale", options.stepScale);
    const auto requireRange = [&](const char* name, long long value, long long lowest, long long highest) {
        if (value < lowest || value > highest)
            throwException(prefix, name, " is ", value, ", but must be from ", lowest, " to ", highest, ".");
    };
    requireRange("trajectoryCount", options.trajectoryCount, 0, 1LL << 50);
    requireRange("maxTrajectoryCount", options.maxTrajectoryCount, 1, 1LL << 50);
    requireRange("seed", options.seed, -1, UINT32_MAX);
    requireRange("maxStepCount", options.maxStepCount, 1, MaxStepLimit);
    requireRange("encounterCount", options.encounterCount, 0, 10000000);
    requireRange("pathCount", options.pathCount, 0, 10000);
}

/** Hash a contiguous range with FNV-1a, continuing from `hash`. */
template <class Range>
uint64_t hashValues(const Range& values, uint64_t hash = 0xCBF29CE484222325) {
    for (const std::byte byte : std::as_bytes(std::span(values)))
        hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;
    return hash;
}

/** Hash everything but the seed that a trajectory depends on. */
uint64_t hashInputs(const AssociationPlan& plan, const AssociationOptions& options) {
    uint64_t hash = hashValues(std::to_array<double>(
        {plan.kT, plan.arrivalRate, plan.levels[0], 1.0 * plan.minContactCount, options.stepScale,
         1.0 * options.maxStepCount, options.trajectoryCount > 0 ? 1.0 : 0.0}));
    hash = hashValues(plan.contacts, hash);
    for (const EnergyModel::Type& type : plan.model->types)
        hash = hashValues(type.definition.getDiffusion(), hash);
    for (const PairTerm& term : plan.terms) {
        const Grid& grid = term.potential.grid;
        hash = hashValues(term.sites.getPositions(), hashValues(term.sites.getWeights(), hash));
        hash = hashValues(grid.getValues(), hashValues(grid.getSteps(), hash));
        hash = hashValues(std::array{grid.getOrigin()}, hash);
    }
    return hash;
}

} // namespace

struct AssociationSampler::Impl {
    Impl(std::shared_ptr<const AssociationPlan> newPlan, const AssociationOptions& options)
        : plan(std::move(newPlan)), options(options), ensemble(plan, options) {}

    uint64_t getInputHash() {
        if (!inputHash)
            inputHash = hashInputs(*plan, options);
        return *inputHash;
    }

    std::shared_ptr<const AssociationPlan> plan;
    AssociationOptions options;
    WalkerEnsemble ensemble;
    std::optional<uint64_t> inputHash;
    // OpenMM gives access to a device and to its threads only through a Context, which needs one particle.
    OpenMM::System system;
    OpenMM::VerletIntegrator integrator{1};
    std::unique_ptr<OpenMM::Context> context;
    OpenMM::Kernel kernel;
};

AssociationSampler::AssociationSampler(const BodyType& first, const BodyType& second,
                                       const ReactionCriterion& criterion, const AssociationOptions& options,
                                       OpenMM::Platform& platform,
                                       const std::map<std::string, std::string>& properties) {
    validateOptions(options);
    impl =
        std::make_unique<Impl>(std::make_shared<AssociationPlan>(first, second, criterion, options), options);
    impl->system.addParticle(1);
    impl->context = std::make_unique<OpenMM::Context>(impl->system, impl->integrator, platform, properties);
    impl->kernel = platform.createKernel(AdvanceWalkersKernel::Name(), getContextImpl(*impl->context));
    impl->kernel.getAs<AdvanceWalkersKernel>().initialize(impl->plan);
}

AssociationSampler::~AssociationSampler() = default;

bool AssociationSampler::advance(double seconds) {
    const auto start = std::chrono::steady_clock::now();
    while (impl->ensemble.runRound(impl->kernel.getAs<AdvanceWalkersKernel>()))
        if (!(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() < seconds))
            return false;
    return true;
}

AssociationRate AssociationSampler::getResult() const {
    return impl->ensemble.getResult();
}

void AssociationSampler::saveCheckpoint(std::ostream& stream) const {
    std::ostringstream state;
    impl->ensemble.save(state);
    const std::array hashes{impl->getInputHash(), hashValues(state.view())};
    stream << CheckpointHeader;
    stream.write(reinterpret_cast<const char*>(hashes.data()), sizeof(hashes)) << state.view();
}

void AssociationSampler::loadCheckpoint(std::istream& stream) {
    std::string header(CheckpointHeader.size(), ' ');
    std::array<uint64_t, 2> hashes{};
    stream.read(header.data(), std::ssize(header))
        .read(reinterpret_cast<char*>(hashes.data()), sizeof(hashes));
    if (header != CheckpointHeader)
        throwException("AssociationSampler: the data is not a checkpoint of an association rate.");
    std::stringstream state;
    state << stream.rdbuf();
    if (hashes[1] != hashValues(state.view()))
        throwException("AssociationSampler: the checkpoint is truncated or corrupt.");
    if (hashes[0] != impl->getInputHash())
        throwException(
            "AssociationSampler: the checkpoint was written with other types, another criterion, ",
            "or another attractionScale, hydrodynamics, stepScale, maxStepCount or use of trajectoryCount.");
    WalkerEnsemble ensemble(impl->plan, impl->options);
    ensemble.load(state);
    impl->ensemble = std::move(ensemble);
}

AssociationRate computeAssociationRate(const BodyType& first, const BodyType& second,
                                       const ReactionCriterion& criterion, const AssociationOptions& options,
                                       OpenMM::Platform& platform,
                                       const std::map<std::string, std::string>& properties) {
    AssociationSampler sampler(first, second, criterion, options, platform, properties);
    sampler.advance(INFINITY);
    return sampler.getResult();
}

} // namespace GridBodyPlugin
