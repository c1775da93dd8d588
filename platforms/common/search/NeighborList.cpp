#include "NeighborList.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

/** Up to this many bodies in a replica, trying all is faster than using bins. */
constexpr int MaxBodiesWithoutBins = 256;
/** This many bodies may exceed their lists and try all others, so that a few do not size every list. */
constexpr int MaxLongListCount = 8;
constexpr int MinCapacity = 64;
/** In nm. It bounds the lengths that follow from the cutoff of particles, which may be infinite. */
constexpr double MaxGroupedCutoff = 1e4;

DeviceBins::Layout planBins(const EnergyModel& model, const SearchPlan& search, bool hasBodyPairs) {
    DeviceBins::Layout layout;
    layout.periodic = model.periodic;
    layout.bodyCount = model.getNumBodies();
    layout.bodiesPerReplica = model.bodiesPerReplica;
    const bool useBins = model.bodiesPerReplica > MaxBodiesWithoutBins;
    layout.laneGroupRadius = 0.6 * std::min(search.particleCutoff, MaxGroupedCutoff);
    layout.farFieldCutoff = useBins && std::isfinite(search.farFieldCutoff) ? search.farFieldCutoff : 0;
    layout.bodyCutoff = useBins && hasBodyPairs ? search.bodyCutoff : 0;
    layout.particleCutoff = useBins && model.particleCutoff > 0 && std::isfinite(search.particleCutoff)
                                ? search.particleCutoff + layout.laneGroupRadius
                                : 0;
    layout.sortExtent = std::max(1.0, 8 * std::min(model.particleCutoff, MaxGroupedCutoff));
    for (const EnergyModel::Fixed& fixed : model.fixedPotentials)
        for (int axis = 0; axis < 3; axis++) {
            const Grid& grid = fixed.definition.grid;
            layout.sortExtent =
                std::max(layout.sortExtent, toEigen(grid.getSteps()[axis]).norm() * grid.getShape()[axis]);
        }
    return layout;
}

} // namespace

void NeighborList::setModel(const std::shared_ptr<const EnergyModel>& newModel, bool hasBodyPairs) {
    const EnergyModel& model = *newModel;
    const SearchPlan search(model);
    bodyCount = model.getNumBodies();
    onlyLaterBodies = search.onlyLaterBodiesAct;
    Records radiusRecords(device, "real4");
    for (const int type : model.bodyTypes)
        radiusRecords.addVector({model.types[type].siteRadius, model.types[type].potentialRadius,
                                 search.isOversizedType[type] ? 1.0 : 0.0});
    radiusRecords.upload(radii, "radii");
    std::vector<int> oversized = search.oversizedBodies;
    oversized.resize(Lanes, -1);
    device.upload(oversizedBodies, oversized, "oversized bodies");
    device.allocate(counts, bodyCount, sizeof(int), "neighbor counts");

    DeviceBins::Layout layout = planBins(model, search, hasBodyPairs);
    layout.model = newModel;
    bins.configure(layout);
    firstHead = 0;
    shouldCountLongLists = true;
    resizeLists(layout.bodyCutoff > 0 ? std::max(capacity, MinCapacity) : 0);
}

void NeighborList::resizeLists(int newCapacity) {
    device.allocate(neighbors, static_cast<size_t>(bodyCount) * newCapacity, sizeof(int), "neighbor lists");
    capacity = newCapacity;
}

void NeighborList::createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables) {
    kernel = program.createKernel("listNeighbors");
    bindSharedTables(kernel);
}

void NeighborList::bindTables(DeviceKernel& target) {
    target.bind("BinTable", bins.getHeadCount(), bins.box, bins.heads, bins.links, bins.imageShifts)
        .bind("imageShifts", bins.imageShifts)
        .bind("SearchState", radii, counts)
        .bind("NeighborLists", int{onlyLaterBodies}, counts, neighbors)
        .bind("OversizedBodies", oversizedBodies)
        .bind("box", bins.box)
        .bind("radii", radii);
}

void NeighborList::launch() {
    if (capacity == 0)
        return;
    kernel.bind("NeighborLaunch", capacity, firstHead, int{std::exchange(shouldCountLongLists, false)});
    kernel.launch(SearchTasksPerBody * bodyCount, 4 * Lanes);
}

void NeighborList::adaptCapacity(std::span<const int> longListCounts) {
    size_t newCapacity = capacity;
    for (size_t bits = 0; bits < longListCounts.size(); bits++)
        if (const size_t length = size_t{2} << bits;
            longListCounts[bits] > MaxLongListCount && length * bodyCount * sizeof(int) <= INT_MAX)
            newCapacity = std::max(newCapacity, length);
    resizeLists(static_cast<int>(newCapacity));
    shouldCountLongLists = true;
}

} // namespace GridBodyPlugin
