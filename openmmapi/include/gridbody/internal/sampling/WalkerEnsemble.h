#pragma once

#include "gridbody/internal/NoiseStream.h"
#include "gridbody/internal/sampling/AssociationKernel.h"
#include "gridbody/internal/sampling/RandomSequence.h"

namespace GridBodyPlugin {

/**
 * Starts, resamples and scores the walkers of an association rate.
 *
 * A walker splits as it approaches the reaction and plays Russian roulette as it recedes, so that its weight
 * stays near a target that is proportional to the estimated probability of reaching its level. Both preserve
 * the expected weight for any target. The total scores of different trajectories are therefore unbiased and
 * uncorrelated, and their variance gives the standard error.
 */
class WalkerEnsemble {
public:
    WalkerEnsemble(std::shared_ptr<const AssociationPlan> plan, const AssociationOptions& options);

    /** Start trajectories, call the kernel once, and resample. Returns false if sampling is complete. */
    bool runRound(AdvanceWalkersKernel& kernel);
    AssociationRate getResult() const;
    void save(std::ostream& stream) const;
    /** Throws if the stream is truncated or has another seed than the one that the options give. */
    void load(std::istream& stream);

private:
    static constexpr int LevelCount = AssociationPlan::LevelCount;
    using LevelValues = std::array<double, LevelCount>;

    /** A trajectory that has walkers. Walker::slot is its index. */
    struct Slot {
        /** The weight that has reached each level. Walker::level is the lowest that a walker has reached. */
        LevelValues scores{};
        long long walkerCount = 0;
    };
    struct Totals {
        /** The sums over the trajectories of their scores, and of the squares of their scores. */
        LevelValues scores{}, squaredScores{};
        double abandonedWeight = 0;
        long long trajectoryCount = 0, reactiveCount = 0, reactionCount = 0, stepCount = 0, nextId = 0;
        long long seed = 0;
    };
    /** A frame of a path. The branches of a trajectory share their earlier frames. */
    struct Frame {
        Walker state;
        std::shared_ptr<const Frame> previous;
    };
    using History = std::shared_ptr<const Frame>;

    RandomSequence createSequence(const Walker& walker, NoiseStream stream) const;
    void placeOnStartSphere(Walker& walker) const;
    bool needsTrajectories() const;
    void startTrajectories(size_t batchSize);
    void addScores(Walker& walker);
    void recordReaction(const Walker& walker, const History& history);
    /** Score a walker, and return whether it continues. */
    bool updateWalker(Walker& walker, History& history);
    void updateTargetWeights();
    /** Set a walker's weight and interval, and return its number of copies. */
    int resampleWalker(Walker& walker, bool maySplit) const;
    /** Compute the probability of reaching a level, and its standard error. */
    std::pair<double, double> estimateProbability(int level) const;
    double computeUpperBound() const;

    std::shared_ptr<const AssociationPlan> plan;
    AssociationOptions options;
    Totals totals;
    std::vector<Walker> walkers, encounters, pathFrames;
    /** The path of each walker, or null if it is not recorded. */
    std::vector<History> histories;
    std::vector<Slot> slots;
    std::vector<int> freeSlots, pathLengths;
    /** The last element applies beyond all levels. */
    std::array<double, LevelCount + 1> targetWeights{};
};

} // namespace GridBodyPlugin
