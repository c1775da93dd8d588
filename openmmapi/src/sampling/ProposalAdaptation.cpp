#include "gridbody/internal/sampling/ProposalAdaptation.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

constexpr int SearchRoundCount = 3;
constexpr int SamplesPerStart = 64;
/** This bounds the cost of the mixture's density. */
constexpr size_t MaxWellCount = 8192;

/** The importance-weighted moments of the displacements that one well drew. */
struct WellMoments {
    void addSample(const MayerSampler::Sample& sample) {
        count++;
        weight += sample.weight;
        squaredWeight += sample.weight * sample.weight;
        first += sample.weight * sample.displacement;
        second += sample.weight * sample.displacement * sample.displacement.transpose();
    }

    /** Take one step of expectation maximization, with the present well as a prior. */
    Well fitWell(const Well& well, int batchCount) const {
        constexpr double PriorCount = 12;
        const double newWeight =
            std::lerp(well.weight, weight / batchCount, count / (count + 2 * PriorCount));
        if (squaredWeight == 0)
            return {well.center, well.covariance, newWeight};
        const double effectiveCount = weight * weight / squaredWeight;
        const double fraction = effectiveCount / (effectiveCount + PriorCount);
        const Vector6d mean = fraction * first / weight;
        const Matrix6d covariance =
            (1 - fraction) * well.covariance + fraction * second / weight - mean * mean.transpose();
        const PairPose center = well.center.applyDisplacement(mean);
        const Matrix6d transport = well.center.computeTransport(center);
        return {center, transport * covariance * transport.transpose(), newWeight};
    }

    double count = 0, weight = 0, squaredWeight = 0;
    Vector6d first = Vector6d::Zero();
    Matrix6d second = Matrix6d::Zero();
};

} // namespace

ProposalAdaptation::ProposalAdaptation(MayerSampler& sampler, PairEvaluator& evaluator, double spacing,
                                       bool isLikePair)
    : sampler(sampler), evaluator(evaluator),
      settings{spacing, -std::log(MayerSampler::WellThreshold), isLikePair} {}

void ProposalAdaptation::keepBestStarts() {
    if (starts.size() <= maxStartCount)
        return;
    const auto end = starts.begin() + static_cast<std::ptrdiff_t>(maxStartCount);
    std::ranges::nth_element(starts, end, std::greater(), &Start::score);
    minScore = end->score;
    starts.erase(end, starts.end());
}

void ProposalAdaptation::collectStarts() {
    for (const MayerSampler::Sample& sample : sampler.getSamples())
        if (const double score = sample.boltzmannFactor * sample.shellFraction;
            score > minScore && (sample.wellIndex < 0 || sample.shellFraction < 1))
            starts.push_back({sample.pose, score});
    keepBestStarts();
}

void ProposalAdaptation::sampleAndFitWells(int batchCount, double uniformFraction) {
    if (wells.size() > MaxWellCount) {
        std::ranges::nth_element(wells, wells.begin() + MaxWellCount, std::greater(), &Well::weight);
        wells.erase(wells.begin() + MaxWellCount, wells.end());
    }
    sampler.restartEstimate({wells, settings.isLikePair, uniformFraction}, true);
    std::vector<WellMoments> moments(wells.size());
    for (int batch = 0; batch < batchCount; batch++) {
        sampler.sampleBatch();
        collectStarts();
        for (const MayerSampler::Sample& sample : sampler.getWellSamples())
            moments[sample.wellIndex].addSample(sample);
    }
    for (size_t i = 0; i < wells.size(); i++)
        wells[i] = moments[i].fitWell(wells[i], batchCount);
}

void ProposalAdaptation::adaptProposal(long long sampleCount, long long maxTotalCount) {
    const long long roundSampleCount = sampleCount / SearchRoundCount;
    const int batchCount =
        static_cast<int>(std::clamp(roundSampleCount / MayerSampler::BatchSize, 1LL, 1LL << 30));
    maxStartCount = std::clamp<size_t>(roundSampleCount / SamplesPerStart, 1, MaxWellCount);
    int roundCount = SearchRoundCount;
    for (int round = 0; round < roundCount; round++) {
        sampleAndFitWells(batchCount, 0.5);
        std::vector<PairPose> poses;
        poses.reserve(starts.size());
        for (const Start& start : starts)
            poses.push_back(start.pose);
        starts.clear();
        minScore = 1;
        // Starts inside known wells lead to adjacent ones, such as from a partial contact to the full one.
        const std::span<const MayerSampler::Sample> wellSamples = sampler.getWellSamples();
        for (size_t i = 0; i < std::min(maxStartCount / 4, wellSamples.size()); i++)
            poses.push_back(wellSamples[i].pose);
        const double previousMinEnergy = minEnergy;
        searchFromPoses(poses);
        // A new well may extend far from its first minimum, and further rounds cover the rest of it.
        if (minEnergy < previousMinEnergy - 1 && evaluator.getSampleCount() < maxTotalCount)
            roundCount = round + SearchRoundCount;
    }
    for (int round = 0; round < 2 && !wells.empty(); round++)
        sampleAndFitWells((batchCount + 1) / 2, 0.1);
    sampler.restartEstimate({wells, settings.isLikePair, 0.1}, false);
}

} // namespace GridBodyPlugin
