#pragma once

#include "gridbody/internal/sampling/PairEvaluator.h"
#include "gridbody/internal/sampling/WellMixture.h"
#include "openmm/internal/ThreadPool.h"

namespace GridBodyPlugin {

/** Concentric shells about the first body that cover the range of the energy. */
struct RadialShells {
    /** @param ranges  the distances between centers at which the terms of the energy end, in nm */
    explicit RadialShells(const std::vector<double>& ranges);

    int getCount() const { return static_cast<int>(volumes.size()); }
    /** A distance beyond the last shell gives the last. */
    int findShell(double distance) const;

    std::vector<double> edges, volumes;
    /** Sampling probabilities that assume nothing: each range has an equal share, uniform in its volume. */
    std::vector<double> defensiveShares;
};

/** An estimate of an integral in nm^3, with its variance. */
struct IntegralEstimate {
    double value = 0, variance = 0;
};

/**
 * Integrates the Boltzmann factor g = exp(-U/kT) by stratified importance sampling.
 *
 * Each shell is a stratum with uniform poses, and a mixture of wells is another. The shells alone integrate
 * min(g, WellThreshold). The excess is weighted by the summed density of all strata (the balance heuristic of
 * Veach and Guibas, SIGGRAPH 1995), so the costly density of the mixture is needed only in wells. The sizes
 * of the strata depend only on earlier batches, so each batch is unbiased, and so is its variance.
 */
class MayerSampler {
public:
    static constexpr int BatchSize = 8192;
    static constexpr double WellThreshold = 8;

    struct Sample : WellMixture::Draw {
        int shell = 0;
        double boltzmannFactor = 0;
        /** The contribution to the integral of g, in nm^3. */
        double weight = 0;
        /** The part of the summed density that is due to the shells, or 1 below WellThreshold. */
        double shellFraction = 1;
    };

    MayerSampler(PairEvaluator& evaluator, RadialShells shells, uint32_t seed, OpenMM::ThreadPool& threads);

    /** Replace the wells, and discard the estimates. A search spreads the samples more evenly. */
    void restartEstimate(WellMixture newMixture, bool isSearch);
    /** Draw and evaluate a batch, and add it to the estimates. */
    void sampleBatch();

    /** Get the last batch, which ends with getWellSamples(). */
    std::span<const Sample> getSamples() const { return samples; }
    std::span<const Sample> getWellSamples() const { return getSamples().last(counts.back()); }
    const RadialShells& getShells() const { return shells; }
    int getBatchCount() const { return batchCount; }
    /** Estimate the integral of g over a shell. */
    IntegralEstimate estimateShellIntegral(int shell) const;
    /** Estimate the integral of g - 1 over all shells. */
    IntegralEstimate estimateMayerIntegral() const;
    /** Estimate the integral of min(|g - 1|, 1), in nm^3. */
    double estimateInteractionVolume() const { return interactionVolumeSum / batchCount; }

private:
    void allocateSamples();
    void drawPoses();
    void weighSamples(const std::vector<double>& energies);
    void accumulateBatch();

    PairEvaluator& evaluator;
    RadialShells shells;
    uint32_t seed;
    OpenMM::ThreadPool& threads;
    WellMixture mixture;
    bool isSearching = true;
    uint64_t drawnCount = 0;

    /** By stratum, with the wells last: the samples in this batch, and the variance with one sample. */
    std::vector<int> counts;
    std::vector<double> unitVariances;
    std::vector<Sample> samples;
    std::vector<PairPose> poses;

    /** Sums over the batches of this estimate. */
    int batchCount = 0;
    std::vector<IntegralEstimate> shellSums;
    double varianceSum = 0, interactionVolumeSum = 0;
};

} // namespace GridBodyPlugin
