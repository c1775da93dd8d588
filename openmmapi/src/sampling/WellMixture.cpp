#include "gridbody/internal/sampling/WellMixture.h"
#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

namespace GridBodyPlugin {

// The distribution has 4 degrees of freedom in 6 dimensions. At the Mahalanobis distance d, its density is
// 3 / (8 pi^3) (1 + d^2/4)^-5, and the probability within d is x^3 (4 - 3x), where x = d^2 / (4 + d^2).

Well::Well(const PairPose& center, const Matrix6d& covariance, double weight)
    : center(center),
      // The Frobenius norm is an upper bound on the largest eigenvalue.
      radius(MaxDistance * std::sqrt(covariance.topLeftCorner<3, 3>().norm())),
      minCosine(1 /
                std::sqrt(1 + MaxDistance * MaxDistance / 4 * covariance.bottomRightCorner<3, 3>().norm())),
      weight(weight), covariance(covariance), factor(covariance.llt().matrixL()),
      inverseFactor(factor.triangularView<Eigen::Lower>().solve(Matrix6d::Identity())) {
    constexpr double x = MaxDistance * MaxDistance / (4 + MaxDistance * MaxDistance);
    normalization =
        3 / (8 * std::pow(std::numbers::pi, 3) * x * x * x * (4 - 3 * x) * factor.diagonal().prod());
}

Vector6d Well::drawDisplacement(RandomSequence& random) const {
    while (true) {
        Vector6d sample;
        for (int i = 0; i < 6; i += 2)
            sample.segment<2>(i) = random.drawNormalPair();
        const double chiSquared = -2 * std::log(random.drawUniform() * random.drawUniform());
        sample *= std::sqrt(4 / chiSquared);
        if (sample.squaredNorm() < MaxDistance * MaxDistance)
            return factor * sample;
    }
}

double Well::computeDensity(const PairPose& pose) const {
    const Vector6d displacement = center.computeDisplacement(pose);
    const double squaredDistance = (inverseFactor * displacement).squaredNorm();
    if (!(squaredDistance < MaxDistance * MaxDistance))
        return 0;
    const double base = 1 + squaredDistance / 4;
    return normalization * PairPose::computeJacobian(displacement) / (base * base * base * base * base);
}

WellMixture::WellMixture(std::vector<Well> newWells, bool isLikePair, double uniformFraction)
    : wells(std::move(newWells)), isLikePair(isLikePair), cells(CellsPerAxis * CellsPerAxis * CellsPerAxis) {
    double totalWeight = 0;
    double extent = 0;
    for (const Well& well : wells) {
        totalWeight += well.weight;
        extent = std::max(extent, well.center.position.norm() + well.radius / Well::MaxDistance);
    }
    cellWidth = 2 * extent / CellsPerAxis;
    for (int index = 0; index < std::ssize(wells); index++) {
        const Well& well = wells[index];
        probabilities.push_back((1 - uniformFraction) * well.weight / totalWeight +
                                uniformFraction / static_cast<double>(wells.size()));
        // The margin covers rounding to single precision.
        const CellEntry entry{well.center.rotation.coeffs().cast<float>(),
                              static_cast<float>(well.minCosine - 1e-6), index};
        const Eigen::Array3i low = findCell(well.center.position.array() - well.radius);
        const Eigen::Array3i high = findCell(well.center.position.array() + well.radius);
        for (int x = low[0]; x <= high[0]; x++)
            for (int y = low[1]; y <= high[1]; y++)
                for (int z = low[2]; z <= high[2]; z++)
                    cells[flattenCell({x, y, z})].push_back(entry);
    }
    std::partial_sum(probabilities.begin(), probabilities.end(), std::back_inserter(cumulativeProbabilities));
}

Eigen::Array3i WellMixture::findCell(const Vector3d& position) const {
    return (position.array() / cellWidth + CellsPerAxis / 2.0).max(0.0).min(CellsPerAxis - 1.0).cast<int>();
}

WellMixture::Draw WellMixture::drawPose(RandomSequence& random) const {
    const auto begin = cumulativeProbabilities.begin();
    const auto index = static_cast<int>(
        std::upper_bound(begin, cumulativeProbabilities.end() - 1, random.drawUniform()) - begin);
    const Vector6d displacement = wells[index].drawDisplacement(random);
    const PairPose pose = wells[index].center.applyDisplacement(displacement);
    return {isLikePair && random.drawUniform() < 0.5 ? pose.getInverse() : pose, index, displacement};
}

double WellMixture::sumDensities(const PairPose& pose) const {
    const Eigen::Vector4f rotation = pose.rotation.coeffs().cast<float>();
    double density = 0;
    for (const CellEntry& entry : cells[flattenCell(findCell(pose.position))])
        if (std::abs(entry.rotation.dot(rotation)) >= entry.minCosine)
            density += probabilities[entry.wellIndex] * wells[entry.wellIndex].computeDensity(pose);
    return density;
}

double WellMixture::computeDensity(const PairPose& pose) const {
    if (wells.empty())
        return 0;
    return isLikePair ? (sumDensities(pose) + sumDensities(pose.getInverse())) / 2 : sumDensities(pose);
}

} // namespace GridBodyPlugin
