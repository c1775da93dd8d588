#include "gridbody/internal/PeriodicImages.h"
#include "gridbody/internal/GridSupport.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

/** Compute the largest error in the distance between consecutive particles, which is faster than a fit. */
double computeMaxDistanceError(const BodyShape& shape, const std::vector<int>& particles,
                               const std::vector<Vec3>& positions) {
    double maxError = 0;
    for (size_t i = 1; i < particles.size(); i++)
        maxError = std::max(maxError,
                            std::abs(toEigen(positions[particles[i]] - positions[particles[i - 1]]).norm() -
                                     (shape.offsets[i] - shape.offsets[i - 1]).norm()));
    return maxError;
}

/** Find the image of `delta` whose length is closest to `distance`, among the 27 nearest. */
Vector3d findImageAtDistance(const PeriodicCell& cell, const Vector3d& delta, double distance) {
    Vector3d nearest = cell.wrap(delta);
    if (distance < cell.vectors.diagonal().minCoeff() / 4)
        return nearest;
    Vector3d best = nearest;
    for (int image = 0; image < 27; image++) {
        const Eigen::Vector3i shift(image % 3 - 1, image / 3 % 3 - 1, image / 9 - 1);
        const Vector3d candidate = nearest + cell.vectors.transpose() * shift.cast<double>();
        if (std::abs(candidate.norm() - distance) < std::abs(best.norm() - distance))
            best = candidate;
    }
    return best;
}

/** Move the particles beyond the widest gap along a box axis back by one box vector, if they are split. */
void closeWidestGap(const std::vector<int>& particles, const Matrix3& box, int axis,
                    std::vector<Vec3>& positions) {
    const PeriodicCell cell = PeriodicCell::createParallelepiped(box);
    const auto getFraction = [&](int particle) {
        return cell.duals.row(axis).dot(toEigen(positions[particle]));
    };
    std::vector<double> fractions(particles.size());
    std::ranges::transform(particles, fractions.begin(), getFraction);
    if (!std::ranges::all_of(fractions, [](double value) { return std::isfinite(value); }))
        return;
    std::ranges::sort(fractions);
    std::pair widest(0.0, 0.0);
    for (size_t i = 1; i < fractions.size(); i++)
        widest = std::max(widest, {fractions[i] - fractions[i - 1], fractions[i - 1]});
    const auto [gap, gapStart] = widest;
    const double outerGap = 1 - (fractions.back() - fractions.front());
    // In a group that is longer than the box, a narrow gap lies between neighboring atoms.
    if (gap <= std::max(outerGap, 0.0) || (outerGap < 0 && gap < 0.25))
        return;
    for (const int particle : particles)
        if (getFraction(particle) > gapStart + gap / 2)
            positions[particle] -= box[axis];
}

} // namespace

SplitStatus unwrapBody(const BodyShape& shape, const std::vector<int>& particles, const Matrix3& box,
                       std::vector<Vec3>& positions) {
    const double width = std::min({box[0][0], box[1][1], box[2][2]});
    const double error = computeMaxDistanceError(shape, particles, positions);
    if (!(error > width / 100))
        return SplitStatus::Complete;

    const PeriodicCell cell = PeriodicCell::createCuboid(box);
    std::vector<Vec3> unwrapped{positions[particles[0]]};
    std::vector<int> indices{0};
    for (size_t i = 1; i < particles.size(); i++) {
        const Vector3d delta = toEigen(positions[particles[i]] - unwrapped.back());
        const double distance = (shape.offsets[i] - shape.offsets[i - 1]).norm();
        unwrapped.push_back(unwrapped.back() + toVec3(findImageAtDistance(cell, delta, distance)));
        indices.push_back(static_cast<int>(i));
    }
    // A deformed body, such as a flexible one, gains little from other images and keeps its positions.
    if (computeMaxDistanceError(shape, indices, unwrapped) > std::min(error / 4, width / 4))
        return error > width / 2 ? SplitStatus::Inconsistent : SplitStatus::Complete;
    for (size_t i = 1; i < particles.size(); i++)
        positions[particles[i]] = unwrapped[i];
    return SplitStatus::Unwrapped;
}

void unwrapAtWidestGap(const std::vector<int>& particles, const Matrix3& box, std::vector<Vec3>& positions) {
    // Wrapping into the cuboid of a triclinic box can spread a group over three images along one axis.
    for (int axis = 0; axis < 3 && particles.size() > 1; axis++)
        for (int pass = 0; pass < 2; pass++)
            closeWidestGap(particles, box, axis, positions);
}

} // namespace GridBodyPlugin
