#pragma once

#include "gridbody/SiteSet.h"
#include "gridbody/internal/Algebra.h"

namespace GridBodyPlugin {

/**
 * Sites in compact groups that can be culled together: tiles of TileSize sites, and clusters of a fixed
 * number of tiles. Both are padded with empty members.
 */
struct TiledSites {
    static constexpr int TileSize = 32;

    struct Site {
        Vector3d position;
        double weight;
    };
    /** The radius is negative for an empty tile. */
    struct Sphere {
        Vector3d center;
        double radius;
    };

    TiledSites(const SiteSet& siteSet, int tilesPerCluster);

    std::vector<Site> sites;
    std::vector<Sphere> tiles, clusters;
};

} // namespace GridBodyPlugin
