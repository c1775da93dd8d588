#pragma once

#include "gridbody/PoseEvaluator.h"
#include "gridbody/internal/sampling/PairPose.h"
#include <functional>
#include <span>

namespace GridBodyPlugin {

/** Create a force whose types 0 and 1 are `first` and `second`. */
GridBodyForce createPairForce(const BodyType& first, const BodyType& second,
                              GridBodyForce::Interpolation interpolation);

/** The energy of a pose in kT, and its gradient with respect to a PairPose displacement. */
struct PairEnergy {
    double energy = 0;
    Vector6d gradient = Vector6d::Zero();
};

/** Evaluates batches of poses of one pair in units of kT, and counts them. */
class PairEvaluator {
public:
    /** @param force  from createPairForce() */
    PairEvaluator(const GridBodyForce& force, double kT, OpenMM::Platform& platform,
                  const std::map<std::string, std::string>& properties)
        : evaluator(force, {0, 1}, platform, properties), kT(kT) {}

    std::vector<double> computeEnergies(std::span<const PairPose> poses);
    /** The gradient of a saturated energy is zero. */
    std::vector<PairEnergy> computeGradients(std::span<const PairPose> poses);
    long long getSampleCount() const { return sampleCount; }

    /** It is called after each batch, unless it is empty. */
    std::function<void()> onBatch;

private:
    PoseEvaluation evaluatePoses(std::span<const PairPose> poses, bool includeForces);

    PoseEvaluator evaluator;
    double kT;
    long long sampleCount = 0;
    std::vector<Vec3> positions;
    std::vector<Matrix3> rotations;
};

} // namespace GridBodyPlugin
