#pragma once

#include "FixedTerms.h"
#include "Records.h"

namespace GridBodyPlugin {

/** Site sets on the device, each once: `TiledSites` in sites.cc. An update with the same sets is free. */
class DeviceSites {
public:
    /** The terms of each type. */
    using TermLists = std::vector<std::vector<FixedTerms::Term>>;

    explicit DeviceSites(const Device& device) : device(device) {}

    /** @param useCounts  how many times one evaluation samples each set */
    void update(const std::map<SiteSet, int>& useCounts);
    void bindTables(DeviceKernel& kernel);

    /** Append one work unit (body, cluster, key, field) for each cluster of each of a body's terms. */
    void appendWorkUnits(int body, const std::vector<FixedTerms::Term>& terms,
                         std::vector<OpenMM::mm_int4>& units) const;
    /** Launch one block for each work unit. */
    static void launchWorkUnits(DeviceKernel& kernel, int unitCount);

private:
    struct ClusterRange {
        int first, count;
    };

    int chooseTilesPerCluster(const std::map<SiteSet, int>& useCounts) const;

    const Device& device;
    int tilesPerCluster = 0;
    std::map<SiteSet, ClusterRange> ranges;
    OpenMM::ComputeArray clusters, tiles, sites;
};

} // namespace GridBodyPlugin
