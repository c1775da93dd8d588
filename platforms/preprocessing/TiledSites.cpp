#include "TiledSites.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

namespace {

using Site = TiledSites::Site;
using Iterator = std::vector<Site>::iterator;

Eigen::AlignedBox3d computeBoundingBox(Iterator begin, Iterator end) {
    Eigen::AlignedBox3d box;
    std::for_each(begin, end, [&](const Site& site) { box.extend(site.position); });
    return box;
}

/** Order sites as a k-d tree whose leaves, all but the last, hold exactly `leafSize`. */
void splitIntoLeaves(Iterator begin, Iterator end, ptrdiff_t leafSize) {
    const ptrdiff_t leafCount = (end - begin + leafSize - 1) / leafSize;
    if (leafCount < 2)
        return;
    int axis = 0;
    computeBoundingBox(begin, end).sizes().maxCoeff(&axis);
    // Planes of sites tie along the axis. Breaking ties by the other axes keeps each half contiguous.
    const auto getSortKey = [axis](const Site& site) {
        return std::tuple(site.position[axis], site.position[(axis + 1) % 3], site.position[(axis + 2) % 3]);
    };
    const auto middle = begin + leafCount / 2 * leafSize;
    std::nth_element(begin, middle, end,
                     [&](const Site& a, const Site& b) { return getSortKey(a) < getSortKey(b); });
    splitIntoLeaves(begin, middle, leafSize);
    splitIntoLeaves(middle, end, leafSize);
}

/** Approximate the minimum bounding sphere with the iteration of Badoiu and Clarkson. */
TiledSites::Sphere computeBoundingSphere(Iterator begin, Iterator end) {
    if (begin == end)
        return {Vector3d::Zero(), -1};
    Vector3d center = computeBoundingBox(begin, end).center();
    TiledSites::Sphere best{center, INFINITY};
    for (int step = 0; step < 16; step++) {
        const auto isCloser = [&](const Site& a, const Site& b) {
            return (a.position - center).squaredNorm() < (b.position - center).squaredNorm();
        };
        const Vector3d toFarthest = std::max_element(begin, end, isCloser)->position - center;
        if (toFarthest.norm() < best.radius)
            best = {center, toFarthest.norm()};
        center += toFarthest / (step + 8);
    }
    return best;
}

} // namespace

TiledSites::TiledSites(const SiteSet& siteSet, int tilesPerCluster) {
    for (const auto& [position, weight] : std::views::zip(siteSet.getPositions(), siteSet.getWeights()))
        sites.push_back({toEigen(position), weight});

    const auto count = static_cast<ptrdiff_t>(sites.size());
    const auto getIterator = [&](ptrdiff_t index) { return sites.begin() + std::min(index, count); };
    const ptrdiff_t clusterSize = static_cast<ptrdiff_t>(tilesPerCluster) * TileSize;
    splitIntoLeaves(sites.begin(), sites.end(), clusterSize);
    for (ptrdiff_t first = 0; first < count; first += clusterSize) {
        splitIntoLeaves(getIterator(first), getIterator(first + clusterSize), TileSize);
        clusters.push_back(computeBoundingSphere(getIterator(first), getIterator(first + clusterSize)));
        for (ptrdiff_t tile = first; tile < first + clusterSize; tile += TileSize) {
            // Neighboring lanes then read neighboring nodes of a potential.
            splitIntoLeaves(getIterator(tile), getIterator(tile + TileSize), 2);
            tiles.push_back(computeBoundingSphere(getIterator(tile), getIterator(tile + TileSize)));
        }
    }
    if (count > 0)
        sites.resize(tiles.size() * TileSize, {sites.back().position, 0});
}

} // namespace GridBodyPlugin
