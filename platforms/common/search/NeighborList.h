#pragma once

#include "DeviceBins.h"
#include "SearchPlan.h"
#include <span>

namespace GridBodyPlugin {

/** The search for the bodies near a body or a particle: bins.cc and neighbors.cc. */
class NeighborList {
public:
    explicit NeighborList(const Device& device) : device(device), bins(device) {}

    /** @param hasBodyPairs  whether the body-body term has any work */
    void setModel(const std::shared_ptr<const EnergyModel>& newModel, bool hasBodyPairs);
    void createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables);
    /** Bind the structs and buffers of the search. */
    void bindTables(DeviceKernel& target);
    void updateBox() { bins.updateBox(); }
    /** Whether the body-body or the particle term reaches beyond the nearest image in the current box. */
    bool needsImageKernels() const { return bins.needsImageKernels(); }

    /** Switch to the copy of the heads that the next poses go into, and return the index of its first. */
    int swapHeads() { return firstHead = bins.getHeadCount() - firstHead; }
    int getFirstHead() const { return firstHead; }
    /** Get the capacity of each body's list; 0 if bodies try all others. */
    int getCapacity() const { return capacity; }

    /** Fill the lists from the current poses. */
    void launch();
    /** Enlarge the lists if more than a few exceeded them, and count again in the next launch. */
    void adaptCapacity(std::span<const int> longListCounts);

private:
    void resizeLists(int newCapacity);

    const Device& device;
    DeviceBins bins;
    int bodyCount = 0, capacity = 0, firstHead = 0;
    bool onlyLaterBodies = false;
    bool shouldCountLongLists = true;
    OpenMM::ComputeArray radii, oversizedBodies, counts, neighbors;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
