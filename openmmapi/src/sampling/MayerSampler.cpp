#include "gridbody/internal/sampling/MayerSampler.h"
#include "gridbody/internal/Parallel.h"
#include <algorithm>
#include <numeric>

namespace GridBodyPlugin {

namespace {

constexpr size_t SamplesPerRange = 256;

double computeBallVolume(double radius) {
    return 4 * std::numbers::pi / 3 * radius * radius * radius;
}

/** Estimate an integral as the sum of the weights of independent samples of one stratum. */
IntegralEstimate sumWeights(std::span<const MayerSampler::Sample> samples) {
    const auto count = static_cast<double>(samples.size());
    IntegralEstimate sum;
    for (const MayerSampler::Sample& sample : samples)
        sum.value += sample.weight;
    for (const MayerSampler::Sample& sample : samples)
        sum.variance += std::pow(sample.weight - sum.value / count, 2) * count / (count - 1);
    return sum;
}

} // namespace

RadialShells::RadialShells(const std::vector<double>& ranges) {
    // The shells have a constant width inside `scale`, and a constant relative width outside.
    constexpr double RelativeWidth = 0.02;
    const double cutoff = std::ranges::max(ranges);
    const double scale = std::max(std::ranges::min(ranges) / 4, 1e-6 * cutoff);
    const double extent = std::asinh(cutoff / scale);
    const auto count = static_cast<int>(std::ceil(extent / RelativeWidth));
    edges.push_back(0);
    for (int shell = 0; shell < count; shell++) {
        const double inner = edges.back();
        const double outer = edges.emplace_back(scale * std::sinh(extent * (shell + 1) / count));
        volumes.push_back(computeBallVolume(outer) - computeBallVolume(inner));
        double share = 0;
        for (const double range : ranges)
            share += std::pow(std::min(outer / range, 1.0), 3) - std::pow(std::min(inner / range, 1.0), 3);
        defensiveShares.push_back(share / static_cast<double>(ranges.size()));
    }
}

int RadialShells::findShell(double distance) const {
    return static_cast<int>(std::upper_bound(edges.begin(), edges.end() - 1, distance) - edges.begin()) - 1;
}

MayerSampler::MayerSampler(PairEvaluator& evaluator, RadialShells newShells, uint32_t seed,
                           OpenMM::ThreadPool& threads)
    : evaluator(evaluator), shells(std::move(newShells)), seed(seed), threads(threads),
      counts(shells.getCount() + 1), unitVariances(counts.size()), samples(BatchSize), poses(BatchSize),
      shellSums(shells.getCount()) {}

void MayerSampler::restartEstimate(WellMixture newMixture, bool isSearch) {
    mixture = std::move(newMixture);
    isSearching = isSearch;
    batchCount = 0;
    std::ranges::fill(shellSums, IntegralEstimate());
    varianceSum = interactionVolumeSum = 0;
}

void MayerSampler::sampleBatch() {
    allocateSamples();
    drawPoses();
    weighSamples(evaluator.computeEnergies(poses));
    accumulateBatch();
}

void MayerSampler::allocateSamples() {
    // A variance needs two samples.
    constexpr int MinCount = 2;
    const int shellCount = shells.getCount();
    // Neyman's allocation is proportional to the deviation. Rare wells make that noisy, so it is smoothed.
    std::vector<double> deviations(shellCount);
    for (int shell = 0; shell < shellCount; shell++) {
        const auto first = unitVariances.begin() + std::max(shell - 2, 0);
        const auto last = unitVariances.begin() + std::min(shell + 3, shellCount);
        deviations[shell] = std::sqrt(std::accumulate(first, last, 0.0) / 5);
    }
    const double shellDeviation = std::accumulate(deviations.begin(), deviations.end(), 0.0);
    const double wellDeviation = std::sqrt(unitVariances.back());
    double wellShare = mixture.getWells().empty() ? 0 : 0.5;
    if (wellShare > 0 && !isSearching && wellDeviation > 0)
        wellShare = std::clamp(wellDeviation / (wellDeviation + shellDeviation), 0.1, 0.8);
    const double adaptiveShare = shellDeviation == 0 ? 0 : isSearching ? 0.5 : 0.9;

    const int freeCount = BatchSize - MinCount * shellCount;
    counts.back() = static_cast<int>(wellShare * freeCount);
    const int shellSampleCount = freeCount - counts.back();
    double cumulativeShare = 0;
    int assignedCount = 0;
    for (int shell = 0; shell < shellCount; shell++) {
        cumulativeShare += (1 - adaptiveShare) * shells.defensiveShares[shell];
        if (adaptiveShare > 0)
            cumulativeShare += adaptiveShare * deviations[shell] / shellDeviation;
        const auto end = static_cast<int>(std::lround(cumulativeShare * shellSampleCount));
        counts[shell] = MinCount + end - std::exchange(assignedCount, end);
    }
}

void MayerSampler::drawPoses() {
    size_t shellSampleCount = 0;
    for (int shell = 0; shell < shells.getCount(); shell++)
        for (int i = 0; i < counts[shell]; i++)
            samples[shellSampleCount++].shell = shell;
    runInParallel(&threads, BatchSize, SamplesPerRange, 0.1, [&](size_t first, size_t end) {
        for (size_t i = first; i < end; i++) {
            Sample& sample = samples[i];
            RandomSequence random(seed, drawnCount + i);
            if (i < shellSampleCount) {
                const double inner = shells.edges[sample.shell];
                const double volume = shells.volumes[sample.shell] * random.drawUniform();
                const double distance = std::cbrt(inner * inner * inner + volume / computeBallVolume(1));
                sample.pose = {distance * random.drawDirection(), random.drawRotation()};
                sample.wellIndex = -1;
            } else {
                static_cast<WellMixture::Draw&>(sample) = mixture.drawPose(random);
                sample.shell = shells.findShell(sample.pose.position.norm());
            }
            poses[i] = sample.pose;
        }
    });
    drawnCount += BatchSize;
}

void MayerSampler::weighSamples(const std::vector<double>& energies) {
    runInParallel(&threads, BatchSize, SamplesPerRange, 0.1, [&](size_t first, size_t end) {
        for (size_t i = first; i < end; i++) {
            Sample& sample = samples[i];
            const double factor = sample.boltzmannFactor = std::exp(-energies[i]);
            const double shellDensity = counts[sample.shell] / shells.volumes[sample.shell];
            sample.weight = sample.wellIndex < 0 ? std::min(factor, WellThreshold) / shellDensity : 0;
            sample.shellFraction = 1;
            if (factor > WellThreshold) {
                const double density = shellDensity + counts.back() * mixture.computeDensity(sample.pose);
                sample.weight += (factor - WellThreshold) / density;
                sample.shellFraction = shellDensity / density;
            }
        }
    });
}

void MayerSampler::accumulateBatch() {
    batchCount++;
    size_t start = 0;
    for (int stratum = 0; stratum < std::ssize(counts); stratum++) {
        const std::span<const Sample> members = getSamples().subspan(start, counts[stratum]);
        start += members.size();
        const IntegralEstimate sum = sumWeights(members);
        varianceSum += sum.variance;
        // The mean includes the value from before restartEstimate() as one batch.
        unitVariances[stratum] +=
            (counts[stratum] * sum.variance - unitVariances[stratum]) / (batchCount + 1);
        if (stratum == shells.getCount())
            break;
        shellSums[stratum].value += sum.value;
        shellSums[stratum].variance += sum.variance;
        for (const Sample& sample : members)
            interactionVolumeSum += std::min(std::abs(sample.boltzmannFactor - 1), 1.0) *
                                    shells.volumes[stratum] / counts[stratum];
    }
    // A sample of the wells has the weight 0 in every shell but its own.
    std::vector<double> sums(shells.getCount());
    std::vector<double> squareSums(shells.getCount());
    for (const Sample& sample : getWellSamples()) {
        sums[sample.shell] += sample.weight;
        squareSums[sample.shell] += sample.weight * sample.weight;
    }
    for (int shell = 0; shell < shells.getCount() && counts.back() > 0; shell++) {
        shellSums[shell].value += sums[shell];
        shellSums[shell].variance +=
            std::max(counts.back() * squareSums[shell] - sums[shell] * sums[shell], 0.0) /
            (counts.back() - 1);
    }
}

IntegralEstimate MayerSampler::estimateShellIntegral(int shell) const {
    return {shellSums[shell].value / batchCount, shellSums[shell].variance / batchCount / batchCount};
}

IntegralEstimate MayerSampler::estimateMayerIntegral() const {
    IntegralEstimate estimate{0, varianceSum / batchCount / batchCount};
    for (int shell = 0; shell < shells.getCount(); shell++)
        estimate.value += estimateShellIntegral(shell).value - shells.volumes[shell];
    return estimate;
}

} // namespace GridBodyPlugin
