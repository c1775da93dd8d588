#pragma once

#include "gridbody/internal/sampling/MayerSampler.h"
#include "gridbody/internal/sampling/WellSearch.h"

namespace GridBodyPlugin {

/**
 * Builds the wells of a MayerSampler. Each round draws poses, fits the known wells to them, and minimizes
 * the energy from the poses that those wells cover worst.
 */
class ProposalAdaptation {
public:
    /** @param spacing  the finest grid spacing, in nm */
    ProposalAdaptation(MayerSampler& sampler, PairEvaluator& evaluator, double spacing, bool isLikePair);

    /** Add the wells to which a minimization from these poses leads. */
    void searchFromPoses(std::span<const PairPose> poses) {
        minEnergy = std::min(minEnergy, addWells(wells, poses, evaluator, settings));
    }
    /**
     * Search with about `sampleCount` random poses, and restart the sampler's estimate with the result.
     *
     * @param maxTotalCount  the evaluator's count up to which the search continues while it finds deeper
     * wells
     */
    void adaptProposal(long long sampleCount, long long maxTotalCount);
    /** Remember the poorly covered poses of the sampler's last batch as starts for the next search. */
    void collectStarts();

private:
    struct Start {
        PairPose pose;
        double score;
    };

    void sampleAndFitWells(int batchCount, double uniformFraction);
    void keepBestStarts();

    MayerSampler& sampler;
    PairEvaluator& evaluator;
    WellSearchSettings settings;
    std::vector<Well> wells;
    std::vector<Start> starts;
    /** The energy of the deepest well, in kT. */
    double minEnergy = INFINITY;
    size_t maxStartCount = 0;
    /** Poses with a lower score than this are not among the best maxStartCount. */
    double minScore = 1;
};

} // namespace GridBodyPlugin
