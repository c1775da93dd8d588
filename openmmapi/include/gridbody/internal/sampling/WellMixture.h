#pragma once

#include "gridbody/internal/sampling/PairPose.h"
#include "gridbody/internal/sampling/RandomSequence.h"
#include <span>
#include <vector>

namespace GridBodyPlugin {

/**
 * A distribution of poses around an energy minimum: a truncated Student's t distribution of displacements,
 * whose heavy tails cover a well that is wider than estimated.
 */
class Well {
public:
    /** The Mahalanobis distance at which the distribution is truncated. */
    static constexpr double MaxDistance = 6;

    /** @param weight  the estimated integral of exp(-U/kT) over the well, in nm^3 */
    Well(const PairPose& center, const Matrix6d& covariance, double weight);

    Vector6d drawDisplacement(RandomSequence& random) const;
    /** Compute the density in 1/nm^3, with all rotations having the volume 1. */
    double computeDensity(const PairPose& pose) const;
    /** Compute the squared Mahalanobis distance of a pose from the center. */
    double computeSquaredDistance(const PairPose& pose) const {
        return (inverseFactor * center.computeDisplacement(pose)).squaredNorm();
    }
    /** Return false only if the density at a pose is zero. */
    bool mayContain(const PairPose& pose) const {
        return std::abs(center.rotation.dot(pose.rotation)) >= minCosine &&
               (center.position - pose.position).squaredNorm() <= radius * radius;
    }

    PairPose center;
    /** The largest translation from the center in nm, and the smallest cosine of half the rotation angle. */
    double radius, minCosine;
    double weight;
    Matrix6d covariance;

private:
    /** The Cholesky factor of the covariance, and its inverse. */
    Matrix6d factor, inverseFactor;
    double normalization;
};

/** A weighted sum of wells. For a like pair it includes the image of each well under exchange of the bodies.
 */
class WellMixture {
public:
    struct Draw {
        PairPose pose;
        int wellIndex = 0;
        /** From the center of the well to the pose, before any exchange. */
        Vector6d displacement = Vector6d::Zero();
    };

    WellMixture() = default;
    /** @param uniformFraction  the probability that is divided equally, and not by the wells' weights */
    WellMixture(std::vector<Well> wells, bool isLikePair, double uniformFraction);

    const std::vector<Well>& getWells() const { return wells; }
    Draw drawPose(RandomSequence& random) const;
    /** Compute the density in 1/nm^3, with all rotations having the volume 1. */
    double computeDensity(const PairPose& pose) const;

private:
    static constexpr int CellsPerAxis = 16;
    /** A compact copy of the rotational bounds of a well, which rejects most candidates. */
    struct CellEntry {
        Eigen::Vector4f rotation;
        float minCosine;
        int wellIndex;
    };

    Eigen::Array3i findCell(const Vector3d& position) const;
    static int flattenCell(const Eigen::Array3i& cell) {
        return (cell[0] * CellsPerAxis + cell[1]) * CellsPerAxis + cell[2];
    }
    double sumDensities(const PairPose& pose) const;

    std::vector<Well> wells;
    bool isLikePair = false;
    std::vector<double> probabilities, cumulativeProbabilities;
    /** The cells divide a cube about the origin. Those at its faces extend to infinity. */
    double cellWidth = 1;
    std::vector<std::vector<CellEntry>> cells;
};

} // namespace GridBodyPlugin
