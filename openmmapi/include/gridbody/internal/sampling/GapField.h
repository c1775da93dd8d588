#pragma once

#include "gridbody/internal/Algebra.h"
#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** The sites of one body of a pair in one potential of the other. */
struct PairTerm {
    /** The body with the sites: 0 or 1. */
    int owner;
    int key;
    SiteSet sites;
    EnergyModel::Potential potential;
    double weight;
};

/**
 * Estimates how far the sites of one body are from the steep parts of the other's potentials, which limits
 * the step. It needs no knowledge of what a key means. Points are relative to the centers of diffusion.
 */
struct GapField {
    /** The number of nodes along each axis of the cube of distances. */
    static constexpr int Size = 48;

    /**
     * @param owner    the body with the sites
     * @param centers  each body's center of diffusion
     */
    GapField(const std::vector<PairTerm>& terms, int owner, const std::array<Vector3d, 2>& centers,
             double kT);

    /** Get the distance from a point in the potentials' frame to their steep parts. */
    float getDistance(const Eigen::Vector3f& point) const {
        const Eigen::Vector3f inside = point.cwiseMax(-halfWidth).cwiseMin(halfWidth);
        const Eigen::Array3i node = ((inside.array() + halfWidth) * nodesPerNm + 0.5F).cast<int>();
        return std::sqrt(squaredDistances[(node[0] * Size + node[1]) * Size + node[2]] +
                         (point - inside).squaredNorm());
    }

    /** A subset of the sites. It is empty if no potential is steep. */
    std::vector<Eigen::Vector3f> probes;
    /** The gap is the smallest distance of a probe minus this margin, which covers the other sites. */
    float margin = 0;
    float halfWidth = 1, nodesPerNm = 1;
    std::vector<float> squaredDistances;
    /** The largest distances of a site and of a steep node from their centers. */
    double siteRadius = 0, steepRadius = 0;
    /** The smallest spacing of a steep potential. */
    double spacing = INFINITY;
};

} // namespace GridBodyPlugin
