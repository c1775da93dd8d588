#include "gridbody/Virial.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/PoseChecks.h"
#include "gridbody/internal/force/EnergyModel.h"
#include "gridbody/internal/sampling/ProposalAdaptation.h"
#include <algorithm>
#include <numeric>
#include <thread>

namespace GridBodyPlugin {

namespace {

/** The lengths, in nm, that sampling must resolve. */
struct PairLengths {
    /** The distance between the centers at which each term of the energy ends. */
    std::vector<double> ranges;
    /** The finest grid spacing. */
    double spacing = INFINITY;
};

PairLengths measurePairLengths(const GridBodyForce& force) {
    const EnergyModel model(force, {.bodyTypes = {0, 1}});
    PairLengths lengths;
    for (int source = 0; source < 2; source++)
        for (const auto& [key, potential] : model.types[source].potentials) {
            const std::map<int, SiteSet>& sites = model.types[1 - source].sites;
            if (potential.radius < 0 || !sites.contains(key) || sites.at(key).getRadius() < 0)
                continue;
            lengths.ranges.push_back(sites.at(key).getRadius() + potential.radius);
            lengths.spacing =
                std::min(lengths.spacing, toEigen(potential.grid.getSteps()).rowwise().norm().minCoeff());
        }
    if (std::isinf(model.farFieldCutoff))
        throwException("computeVirialCoefficient: the cutoff of a far field is infinite, as it is without "
                       "salt. B2 then diverges for net charges, and does not converge absolutely for "
                       "dipoles. Build the types with a positive ionicStrength, or with a cutoff.");
    if (model.farFieldCutoff > 0) {
        lengths.ranges.push_back(model.farFieldCutoff);
        lengths.spacing = std::min(lengths.spacing, FarField::CoreRadius);
    }
    if (lengths.ranges.empty())
        throwException("computeVirialCoefficient: the types do not interact. One must have a potential with "
                       "the key of a density or site set of the other.");
    return lengths;
}

double selectPairTemperature(const BodyType& first, const BodyType& second) {
    for (const BodyType* type : {&first, &second})
        if (type->hasSolvent())
            return type->getSolvent().temperature;
    if (std::abs(first.getTemperature() - second.getTemperature()) > 1e-6 * first.getTemperature())
        throwException("computeVirialCoefficient: the types have the temperatures ", first.getTemperature(),
                       " K and ", second.getTemperature(),
                       " K and no solvent, so temperature must be given.");
    return first.getTemperature();
}

/** Get the number of threads that draw and weigh poses. The CPU platform's setting applies to them too. */
int selectSamplerThreadCount(const OpenMM::Platform& platform,
                             const std::map<std::string, std::string>& properties) {
    // More threads take longer to wake than they save.
    constexpr int MaxThreadCount = 8;
    int count = platform.getName() == "Reference" ? 1 : static_cast<int>(std::thread::hardware_concurrency());
    if (const std::string name = "Threads"; std::ranges::contains(platform.getPropertyNames(), name))
        std::istringstream(properties.contains(name) ? properties.at(name)
                                                     : platform.getPropertyDefaultValue(name)) >>
            count;
    return std::clamp(count, 1, MaxThreadCount);
}

void validateVirialOptions(const VirialOptions& options) {
    requireNonNegative("computeVirialCoefficient: temperature", options.temperature);
    requireNonNegative("computeVirialCoefficient: absoluteError", options.absoluteError);
    requireNonNegative("computeVirialCoefficient: relativeError", options.relativeError);
    if (options.maxSampleCount < VirialOptions::MinSampleCount)
        throwException("computeVirialCoefficient: maxSampleCount is ", options.maxSampleCount,
                       ", but must be at least ", VirialOptions::MinSampleCount, ".");
    if (options.searchSampleCount <= 0)
        throwException("computeVirialCoefficient: searchSampleCount is ", options.searchSampleCount,
                       ", but must be positive.");
    validatePoses("computeVirialCoefficient: start poses", options.startPositions, options.startRotations);
}

/** Compute the factor by which the variance of the estimate exceeds the requested one. */
double computeVarianceRatio(const MayerSampler& sampler, const VirialOptions& options, double massFactor) {
    const IntegralEstimate integral = sampler.estimateMayerIntegral();
    double absoluteError = options.absoluteError;
    double relativeError = options.relativeError;
    if (absoluteError == 0 && relativeError == 0) {
        const double volume = sampler.estimateInteractionVolume() / 2;
        absoluteError = std::clamp(1e-5 / massFactor, 0.005 * volume, 0.05 * volume);
        relativeError = 0.01;
    }
    const double error = std::max(2 * absoluteError, relativeError * std::abs(integral.value));
    return integral.variance == 0 ? 0 : integral.variance / (error * error);
}

void addPotentialOfMeanForce(const MayerSampler& sampler, VirialResult& result) {
    const RadialShells& shells = sampler.getShells();
    const double kT = Boltzmann * result.temperature;
    for (int shell = 0; shell < shells.getCount(); shell++) {
        const auto [integral, variance] = sampler.estimateShellIntegral(shell);
        // Inside the core, one sample dominates the mean, which then has no meaningful error.
        if (!(integral > 1e-9 * shells.volumes[shell]) ||
            (integral < shells.volumes[shell] && variance > 0.25 * integral * integral))
            continue;
        result.distances.push_back(std::midpoint(shells.edges[shell], shells.edges[shell + 1]));
        result.potentialOfMeanForce.push_back(-kT * std::log(integral / shells.volumes[shell]));
        result.potentialOfMeanForceErrors.push_back(kT * std::sqrt(variance) / integral);
    }
}

} // namespace

double computeVirialMassFactor(const BodyType& first, const BodyType& second) {
    // This is Avogadro's number times 1e-21 mL/nm^3.
    return 602.214076 / (first.getMass() * second.getMass());
}

VirialResult computeVirialCoefficient(const BodyType& first, const BodyType& second,
                                      OpenMM::Platform& platform, const VirialOptions& options,
                                      const std::map<std::string, std::string>& properties) {
    validateVirialOptions(options);
    const GridBodyForce force = createPairForce(first, second, options.interpolation);
    const PairLengths lengths = measurePairLengths(force);
    const double massFactor = computeVirialMassFactor(first, second);
    VirialResult result;
    result.temperature = options.temperature > 0 ? options.temperature : selectPairTemperature(first, second);

    PairEvaluator evaluator(force, Boltzmann * result.temperature, platform, properties);
    OpenMM::ThreadPool threads(selectSamplerThreadCount(platform, properties));
    MayerSampler sampler(evaluator, RadialShells(lengths.ranges), options.seed, threads);
    ProposalAdaptation adaptation(sampler, evaluator, lengths.spacing, &first == &second);

    // A search typically evaluates 2.5 poses for each of its random poses.
    long long searchSampleCount = std::min(options.searchSampleCount, options.maxSampleCount / 5);
    long long expectedCount = 3 * searchSampleCount;
    if (options.reportProgress)
        evaluator.onBatch = [&] {
            const long long count = evaluator.getSampleCount();
            options.reportProgress(count, std::max(count, expectedCount));
        };
    std::vector<PairPose> starts;
    starts.reserve(options.startPositions.size());
    for (size_t i = 0; i < options.startPositions.size(); i++)
        starts.push_back({toEigen(options.startPositions[i]),
                          Eigen::Quaterniond(toEigen(options.startRotations[i])).normalized()});
    adaptation.searchFromPoses(starts);
    adaptation.adaptProposal(searchSampleCount, options.maxSampleCount / 5);

    // An earlier test of the error would favor estimates that have missed the rare, large weights.
    constexpr int MinBatchCount = 4;
    while (true) {
        sampler.sampleBatch();
        adaptation.collectStarts();
        const long long count = evaluator.getSampleCount();
        const double varianceRatio = computeVarianceRatio(sampler, options, massFactor);
        const bool hasError = sampler.getBatchCount() >= MinBatchCount;
        result.isConverged = hasError && varianceRatio <= 1;
        const long long availableCount = options.maxSampleCount - count;
        if (result.isConverged || availableCount < MayerSampler::BatchSize)
            break;
        const double requiredCount = (varianceRatio - 1) * sampler.getBatchCount() * MayerSampler::BatchSize;
        expectedCount = count + std::llround(std::clamp<double>(requiredCount, 0, availableCount));
        // Search again if that costs little beside the rest of the run, as after a sample in an unknown well.
        if (hasError && requiredCount > 8.0 * count && availableCount > 8 * count) {
            searchSampleCount *= 2;
            adaptation.adaptProposal(searchSampleCount, options.maxSampleCount / 5);
        }
    }

    const IntegralEstimate integral = sampler.estimateMayerIntegral();
    result.b2 = -integral.value / 2;
    result.b2Error = std::sqrt(integral.variance) / 2;
    result.b22 = massFactor * result.b2;
    result.b22Error = massFactor * result.b2Error;
    result.sampleCount = evaluator.getSampleCount();
    addPotentialOfMeanForce(sampler, result);
    return result;
}

} // namespace GridBodyPlugin
