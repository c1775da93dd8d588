#pragma once

#include "device/Records.h"
#include "gridbody/internal/force/EnergyModel.h"
#include <optional>

namespace GridBodyPlugin {

/** The periodic cells and the tables of bins: `BinTable` in bins.cc. */
class DeviceBins {
public:
    /** Particles are sorted on 2^SortBits bins along each axis. */
    static constexpr int SortBits = 6;

    struct Layout {
        /** The model whose periodic images are needed, or null. */
        std::shared_ptr<const EnergyModel> model{};
        bool periodic = false;
        int bodyCount = 0, bodiesPerReplica = 0;
        /** The minimum width of a bin in each of the three tables of bodies; 0 if it is not needed. */
        double bodyCutoff = 0, particleCutoff = 0, farFieldCutoff = 0;
        /** The maximum distance of a probe from the leader of its lane group. */
        double laneGroupRadius = 0;
        /** The width, in nm, of the bins for sorting in an open system, taken together. */
        double sortExtent = 1;
    };

    explicit DeviceBins(const Device& device) : device(device) {}

    void configure(const Layout& newLayout);
    /** Upload the context's box if it has changed, and after configure(). */
    void updateBox();

    /** Get the number of heads in each of the two copies of the tables. */
    int getHeadCount() const { return headCount; }

    bool needsImageKernels() const { return images.bodyCount > 1 || images.particleCount > 1; }

    OpenMM::ComputeArray box, heads, links, imageShifts;

private:
    const Device& device;
    EnergyModel::Images images;
    Layout layout;
    int hashBits = 1, headCount = 0;
    std::optional<Matrix3> vectors;
};

} // namespace GridBodyPlugin
