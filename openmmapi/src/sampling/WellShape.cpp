#include "gridbody/internal/sampling/WellShape.h"
#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

namespace GridBodyPlugin {

namespace {

/** Two opposite rays along each of six axes. */
constexpr size_t RaysPerMinimum = 12;

/** A line search from a minimum for a point at which the energy has risen by MinRise to MaxRise, in kT. */
struct WellRay {
    static constexpr double MinRise = 0.5, MaxRise = 5;
    /** In a harmonic well, this multiple of the width gives a rise of 1.4 kT. */
    static constexpr double LengthPerWidth = 1.7;

    /** Choose the next length from the rise at this one. Returns false if the search has ended. */
    bool advanceLength() {
        if (rise > MaxRise)
            upperBound = length;
        else if (rise < MinRise && length < maxLength)
            lowerBound = length;
        else
            return false;
        length = std::isinf(upperBound) ? std::min(4 * length, maxLength)
                 : lowerBound == 0      ? length / 3
                                        : std::midpoint(lowerBound, upperBound);
        return true;
    }

    const PoseMinimum* minimum;
    Vector6d direction;
    double length, maxLength;
    double lowerBound = 0, upperBound = INFINITY;
    /** At the last evaluated length. The gradient is that of the displacements of the minimum. */
    double rise = 0;
    Vector6d gradient = Vector6d::Zero();
};

void evaluateRays(std::span<WellRay* const> rays, PairEvaluator& evaluator) {
    std::vector<PairPose> probes;
    probes.reserve(rays.size());
    for (const WellRay* ray : rays)
        probes.push_back(ray->minimum->pose.applyDisplacement(ray->length * ray->direction));
    const std::vector<PairEnergy> energies = evaluator.computeGradients(probes);
    for (size_t i = 0; i < rays.size(); i++) {
        const PoseMinimum& minimum = *rays[i]->minimum;
        rays[i]->rise = energies[i].energy - minimum.energy;
        rays[i]->gradient = minimum.pose.computeTransport(probes[i]).transpose() * energies[i].gradient;
    }
}

/** Turn the rays of one minimum, which have taken a short step along each coordinate, to its principal axes.
 */
void alignRays(std::span<WellRay> rays) {
    const PoseMinimum& minimum = *rays[0].minimum;
    Matrix6d hessian;
    for (size_t axis = 0; axis < 6; axis++)
        hessian.col(axis) =
            minimum.scales.cwiseProduct(rays[2 * axis].gradient - rays[2 * axis + 1].gradient) /
            (2 * rays[0].length);
    const EigenDecomposition principal((hessian + hessian.transpose()) / 2);
    for (size_t i = 0; i < RaysPerMinimum; i++) {
        WellRay& ray = rays[i];
        ray.direction = (i % 2 == 0 ? 1 : -1) * minimum.scales.cwiseProduct(principal.vectors.col(i / 2));
        ray.maxLength = WellRay::LengthPerWidth / ray.direction.cwiseQuotient(minimum.maxWidths).norm();
        ray.length =
            std::min(WellRay::LengthPerWidth / std::sqrt(std::abs(principal.values[i / 2])), ray.maxLength);
    }
}

/**
 * Compute the inverse of the multi-secant Hessian Y (S^T Y)^-1 Y^T, whose steps S are the chords of the well.
 * It is exact for a harmonic well. For any other, it is zero along a motion that no gradient opposes, such as
 * the rotation about a single contact.
 */
Matrix6d fitCovariance(std::span<const WellRay> rays) {
    Matrix6d steps;
    Matrix6d gradients = Matrix6d::Zero();
    for (size_t i = 0; i < RaysPerMinimum; i++) {
        const WellRay& ray = rays[i];
        const double halfChord = std::midpoint(ray.length, rays[i ^ 1].length);
        const double sign = i % 2 == 0 ? 1 : -1;
        steps.col(i / 2) = sign * halfChord * ray.direction;
        // This scales the gradient to that of a harmonic well with the same rise at the half chord.
        if (const double rise = std::min(ray.rise, WellRay::MaxRise); rise > 0)
            gradients.col(i / 2) += sign * rise * ray.length / halfChord * ray.gradient /
                                    std::max(ray.length * ray.direction.dot(ray.gradient), rise);
    }
    const Matrix6d products = steps.transpose() * gradients;
    const Matrix6d inverseProducts =
        EigenDecomposition((products + products.transpose()) / 2).apply([](double value) {
            return 1 / std::max(std::abs(value), 2 * WellRay::MinRise);
        });
    Matrix6d precision = gradients * inverseProducts * gradients.transpose();
    precision.diagonal() += rays[0].minimum->maxWidths.cwiseAbs2().cwiseInverse();
    return precision.llt().solve(Matrix6d::Identity());
}

} // namespace

std::vector<Matrix6d> measureWellCovariances(std::span<const PoseMinimum> minima, PairEvaluator& evaluator) {
    constexpr double LocalStep = 0.1;
    constexpr int MaxIterationCount = 9;
    std::vector<WellRay> rays;
    rays.reserve(RaysPerMinimum * minima.size());
    for (const PoseMinimum& minimum : minima)
        for (int axis = 0; axis < 6; axis++)
            for (const double sign : {1, -1})
                rays.push_back(
                    {&minimum, sign * minimum.scales[axis] * Vector6d::Unit(axis), LocalStep, LocalStep});
    std::vector<WellRay*> activeRays(rays.size());
    std::ranges::transform(rays, activeRays.begin(), [](WellRay& ray) { return &ray; });
    evaluateRays(activeRays, evaluator);
    for (size_t first = 0; first < rays.size(); first += RaysPerMinimum)
        alignRays(std::span(rays).subspan(first, RaysPerMinimum));
    for (int iteration = 0; iteration < MaxIterationCount && !activeRays.empty(); iteration++) {
        if (iteration > 0)
            std::erase_if(activeRays, [](WellRay* ray) { return !ray->advanceLength(); });
        evaluateRays(activeRays, evaluator);
    }
    std::vector<Matrix6d> covariances;
    covariances.reserve(minima.size());
    for (size_t first = 0; first < rays.size(); first += RaysPerMinimum)
        covariances.push_back(fitCovariance(std::span(rays).subspan(first, RaysPerMinimum)));
    return covariances;
}

} // namespace GridBodyPlugin
