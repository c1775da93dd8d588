#include "gridbody/internal/sampling/WellSearch.h"
#include "gridbody/internal/sampling/WellShape.h"
#include <Eigen/Cholesky>
#include <algorithm>
#include <utility>

namespace GridBodyPlugin {

namespace {

constexpr int MinimizationStepCount = 24;

/** One BFGS minimization with a trust radius. Each step needs one evaluation, so many advance in a batch. */
class PoseMinimizer {
public:
    PoseMinimizer(const PairPose& start, const PairEnergy& energy, double spacing)
        : pose(start), current(energy), lever(std::max(start.position.norm() / 2, 2 * spacing)) {
        scales << Vector3d::Constant(spacing), Vector3d::Constant(spacing / lever);
    }

    PairPose proposePose() {
        step = -inverseHessian * current.gradient.cwiseProduct(scales);
        if (step.norm() > trustRadius || (!hasCurvature && step.norm() > 0))
            step *= trustRadius / step.norm();
        return pose.applyDisplacement(step.cwiseProduct(scales));
    }

    void updateState(const PairPose& trialPose, const PairEnergy& trial) {
        const Vector6d change = (trial.gradient - current.gradient).cwiseProduct(scales);
        const double curvature = change.dot(step);
        // Where the energy is concave, as on the rim of a well, the next step has the full trust radius.
        hasCurvature = curvature > 1e-3 * change.norm() * step.norm();
        if (hasCurvature) {
            if (std::exchange(isFirstUpdate, false))
                inverseHessian *= step.squaredNorm() / curvature;
            const Matrix6d projection = Matrix6d::Identity() - step * change.transpose() / curvature;
            inverseHessian =
                projection * inverseHessian * projection.transpose() + step * step.transpose() / curvature;
        }
        if (trial.energy < current.energy) {
            pose = trialPose;
            current = trial;
            trustRadius = std::max(trustRadius, std::min(2 * step.norm(), 0.3 * lever / scales[0]));
        } else
            trustRadius = step.norm() / 2;
    }

    PoseMinimum getMinimum() const {
        constexpr double MaxAngle = 0.4;
        Vector6d maxWidths;
        maxWidths << Vector3d::Constant(MaxAngle * lever), Vector3d::Constant(MaxAngle);
        return {pose, current.energy, scales, maxWidths};
    }

private:
    PairPose pose;
    PairEnergy current;
    /** The typical distance from a contact to the center of a body, in nm. */
    double lever;
    /** The units of the members below: displacements that move a contact by one grid spacing. */
    Vector6d scales;
    Matrix6d inverseHessian = Matrix6d::Identity();
    Vector6d step = Vector6d::Zero();
    double trustRadius = 1;
    bool hasCurvature = false, isFirstUpdate = true;
};

std::vector<PoseMinimum> minimizePoses(std::span<const PairPose> starts, PairEvaluator& evaluator,
                                       double spacing) {
    std::vector<PoseMinimizer> minimizers;
    minimizers.reserve(starts.size());
    std::vector<PairEnergy> energies = evaluator.computeGradients(starts);
    for (size_t i = 0; i < starts.size(); i++)
        minimizers.emplace_back(starts[i], energies[i], spacing);
    std::vector<PairPose> trials(starts.size());
    for (int step = 0; step < MinimizationStepCount; step++) {
        std::ranges::transform(minimizers, trials.begin(), &PoseMinimizer::proposePose);
        energies = evaluator.computeGradients(trials);
        for (size_t i = 0; i < trials.size(); i++)
            minimizers[i].updateState(trials[i], energies[i]);
    }
    std::vector<PoseMinimum> minima(starts.size());
    std::ranges::transform(minimizers, minima.begin(), &PoseMinimizer::getMinimum);
    return minima;
}

} // namespace

double addWells(std::vector<Well>& wells, std::span<const PairPose> starts, PairEvaluator& evaluator,
                const WellSearchSettings& settings) {
    std::vector<PoseMinimum> minima = minimizePoses(starts, evaluator, settings.spacing);
    std::erase_if(minima, [&](const PoseMinimum& minimum) { return minimum.energy > settings.maxEnergy; });
    std::ranges::sort(minima, {}, &PoseMinimum::energy);
    const std::vector<Matrix6d> covariances = measureWellCovariances(minima, evaluator);

    for (size_t i = 0; i < minima.size(); i++) {
        const PairPose& pose = minima[i].pose;
        const PairPose inverse = pose.getInverse();
        // The integral of a harmonic well is (2 pi)^3 sqrt(det C), and that of all rotations is 8 pi^2.
        const double weight = std::exp(-minima[i].energy) * std::numbers::pi *
                              covariances[i].llt().matrixLLT().diagonal().prod();
        const auto isCoveredBy = [&](const Well& well) {
            const auto isNear = [&](const PairPose& image) {
                return well.mayContain(image) && well.computeSquaredDistance(image) < 3;
            };
            return (isNear(pose) || (settings.isLikePair && isNear(inverse))) && weight < 10 * well.weight;
        };
        if (std::ranges::none_of(wells, isCoveredBy))
            wells.emplace_back(pose, covariances[i], (settings.isLikePair ? 2 : 1) * weight);
    }
    return minima.empty() ? INFINITY : minima.front().energy;
}

} // namespace GridBodyPlugin
