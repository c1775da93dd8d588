#pragma once

#include "FixedTerms.h"
#include "PaddedPotential.h"
#include "Records.h"
#include <set>

namespace GridBodyPlugin {

/**
 * Padded potentials and their clearance maps on the device, each once: `BodyPotentials` or `Fields` in
 * sampling.cc. An update with the same grids uploads only the headers.
 */
class DevicePotentials {
public:
    explicit DevicePotentials(const Device& device) : device(device) {}

    /** Upload grids with their stencil widths as `Potential`s, in the packed layout if they are small enough.
     */
    void uploadBodyPotentials(const std::vector<std::pair<Grid, int>>& potentials);
    void uploadFields(const std::vector<Field>& fields);
    /** @param type  "BodyPotentials" or "Fields" */
    void bindTables(DeviceKernel& kernel, std::string_view type) {
        kernel.bind(type, headers, values, clearances);
    }
    /** Whether the values have the faster, larger layout that loadQuad() in sampling.cc describes. */
    bool isPacked() const { return packed; }

private:
    /** A grid, its stencil width and its boundaries. */
    using Source = std::tuple<Grid, int, std::array<Boundary, 3>>;
    struct Entry {
        PaddedPotential layout;
        size_t firstNode;
        std::array<int, 4> clearance;
    };

    void uploadGrids(const std::set<Source>& sources, bool mayPack);
    template <class Real>
    void uploadValues(const Entry& entry, int stencilWidth);
    /** Append a `Potential` whose points are measured from `origin`. */
    void writePotential(Records& records, const Source& source, const Vector3d& origin) const;
    void writeField(Records& records, const Field& field) const;

    const Device& device;
    bool isComplete = false, packed = false;
    std::map<Source, Entry> entries;
    OpenMM::ComputeArray headers, values, clearances;
};

} // namespace GridBodyPlugin
