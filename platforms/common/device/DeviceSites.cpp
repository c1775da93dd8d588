#include "DeviceSites.h"
#include "TiledSites.h"
#include <climits>
#include <ranges>

namespace GridBodyPlugin {

/** Small systems get small clusters, so that there are enough work units to fill the device. */
int DeviceSites::chooseTilesPerCluster(const std::map<SiteSet, int>& useCounts) const {
    double tileCount = 0;
    for (const auto& [siteSet, useCount] : useCounts)
        tileCount += useCount * std::ceil(static_cast<double>(siteSet.getNumSites()) / TiledSites::TileSize);
    int size = Lanes;
    while (size > 1 && tileCount / size < (size > 4 ? 16 : 6) * device.cc.getNumThreadBlocks())
        size /= 2;
    return size;
}

void DeviceSites::update(const std::map<SiteSet, int>& useCounts) {
    const auto isLoaded = [&](const SiteSet& siteSet) { return ranges.contains(siteSet); };
    const int size = chooseTilesPerCluster(useCounts);
    if (size == tilesPerCluster && std::ranges::all_of(std::views::keys(useCounts), isLoaded))
        return;
    // If an upload throws, the next update starts again.
    tilesPerCluster = 0;
    ranges.clear();
    Records clusterRecords(device, "real4");
    Records tileRecords(device, "real4");
    Records siteRecords(device, "real4");
    int clusterCount = 0;
    for (const SiteSet& siteSet : std::views::keys(useCounts)) {
        const TiledSites tiled(siteSet, size);
        ranges[siteSet] = {clusterCount, getIntSize(tiled.clusters)};
        clusterCount += getIntSize(tiled.clusters);
        for (const TiledSites::Sphere& cluster : tiled.clusters)
            clusterRecords.addVector(cluster.center, cluster.radius);
        for (const TiledSites::Sphere& tile : tiled.tiles)
            tileRecords.addVector(tile.center, tile.radius);
        for (const TiledSites::Site& site : tiled.sites)
            siteRecords.addVector(site.position, site.weight);
    }
    clusterRecords.upload(clusters, "clusters");
    tileRecords.upload(tiles, "tiles");
    siteRecords.upload(sites, "densities");
    tilesPerCluster = size;
}

void DeviceSites::bindTables(DeviceKernel& kernel) {
    kernel.bind("TiledSites", tilesPerCluster, clusters, tiles, sites);
}

void DeviceSites::appendWorkUnits(int body, const std::vector<FixedTerms::Term>& terms,
                                  std::vector<OpenMM::mm_int4>& units) const {
    for (const FixedTerms::Term& term : terms) {
        const ClusterRange range = ranges.at(term.sites);
        Device::requireWithinLimit((units.size() + range.count) * sizeof(OpenMM::mm_int4), "work units");
        for (int i = 0; i < range.count; i++)
            units.emplace_back(body, range.first + i, term.key, term.field);
    }
}

void DeviceSites::launchWorkUnits(DeviceKernel& kernel, int unitCount) {
    kernel.launch(std::min(unitCount, INT_MAX / 2 / Lanes) * Lanes, Lanes);
}

} // namespace GridBodyPlugin
