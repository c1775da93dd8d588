#include "DevicePotentials.h"

namespace GridBodyPlugin {

namespace {

constexpr size_t MaxPackedBytes = size_t{512} << 20;
constexpr int CubicStencilWidth = 4;
constexpr std::array<Boundary, 3> ZeroBoundaries{};

} // namespace

void DevicePotentials::uploadGrids(const std::set<Source>& sources, bool mayPack) {
    if (isComplete &&
        std::ranges::all_of(sources, [&](const Source& source) { return entries.contains(source); }))
        return;
    // If an upload throws, the next update starts again.
    isComplete = false;
    entries.clear();
    size_t nodeCount = 0;
    std::vector<uint8_t> maps;
    for (const Source& source : sources) {
        const auto& [grid, stencilWidth, boundary] = source;
        const PaddedPotential layout(grid, stencilWidth, boundary);
        const auto map =
            boundary == ZeroBoundaries ? layout.computeClearanceMap() : PaddedPotential::ClearanceMap();
        entries.emplace(source,
                        Entry{layout, 0, {getIntSize(maps), map.strides[0], map.strides[1], map.shift}});
        maps.insert(maps.end(), map.values.begin(), map.values.end());
        nodeCount += layout.getNumNodes();
    }
    packed = mayPack && 4 * nodeCount * device.getRealSize() <= MaxPackedBytes;
    nodeCount = 0;
    for (auto& [source, entry] : entries) {
        // loadQuad() explains these orders.
        if (packed)
            entry.layout.setOrder(std::get<int>(source) == CubicStencilWidth ? std::array{1, 2, 0}
                                                                             : std::array{0, 2, 1});
        entry.firstNode = std::exchange(nodeCount, nodeCount + entry.layout.getNumNodes());
    }

    device.allocate(values, nodeCount * (packed ? 4 : 1), device.getRealSize(), "potentials");
    device.upload(clearances, maps, "clearance maps");
    for (const auto& [source, entry] : entries) {
        if (device.getRealSize() == sizeof(float))
            uploadValues<float>(entry, std::get<int>(source));
        else
            uploadValues<double>(entry, std::get<int>(source));
    }
    isComplete = true;
}

template <class Real>
void DevicePotentials::uploadValues(const Entry& entry, int stencilWidth) {
    const size_t nodeCount = entry.layout.getNumNodes();
    std::vector<Real> plain(nodeCount);
    entry.layout.copyValues(plain.data());
    if (!packed) {
        values.uploadSubArray(plain.data(), static_cast<int>(entry.firstNode), getIntSize(plain));
        return;
    }
    const auto [x, y, z] = entry.layout.strides;
    const auto quad =
        stencilWidth == CubicStencilWidth ? std::array{0, z, 2 * z, 3 * z} : std::array{0, z, y, y + z};
    std::vector<Real> quads(4 * nodeCount);
    for (size_t node = 0; node + quad[3] < nodeCount; node++)
        for (size_t i = 0; i < 4; i++)
            quads[4 * node + i] = plain[node + quad[i]];
    values.uploadSubArray(quads.data(), static_cast<int>(4 * entry.firstNode), getIntSize(quads));
}

void DevicePotentials::writePotential(Records& records, const Source& source, const Vector3d& origin) const {
    const auto& [layout, firstNode, clearance] = entries.at(source);
    const auto& [grid, stencilWidth, boundary] = source;
    records.addAffine(layout.toCells, layout.cellOffset + layout.toCells * origin)
        .addVector(layout.cells, layout.cellsPerNm)
        .addInt4(static_cast<int>(firstNode), layout.strides[0], layout.strides[1], layout.strides[2])
        .addInt4(clearance[0], clearance[1], clearance[2], clearance[3])
        .addInt4(stencilWidth == CubicStencilWidth, isOblique(grid), boundary == ZeroBoundaries)
        .addInt4(0);
}

void DevicePotentials::uploadBodyPotentials(const std::vector<std::pair<Grid, int>>& potentials) {
    std::set<Source> sources;
    for (const auto& [grid, stencilWidth] : potentials)
        sources.emplace(grid, stencilWidth, ZeroBoundaries);
    uploadGrids(sources, true);
    Records records(device, "Potential");
    for (const auto& [grid, stencilWidth] : potentials)
        writePotential(records, {grid, stencilWidth, ZeroBoundaries}, Vector3d::Zero());
    records.upload(headers, "potential headers");
}

void DevicePotentials::uploadFields(const std::vector<Field>& fields) {
    std::set<Source> sources;
    for (const Field& field : fields)
        sources.emplace(field.grid, field.stencilWidth, field.boundary);
    uploadGrids(sources, false);
    Records records(device, "Field");
    for (const Field& field : fields)
        writeField(records, field);
    records.upload(headers, "headers of fixed grids");
}

void DevicePotentials::writeField(Records& records, const Field& field) const {
    const Source source{field.grid, field.stencilWidth, field.boundary};
    Vector3d period = Vector3d::Zero();
    Vector3d inversePeriod = Vector3d::Zero();
    Vector3d zeroEdges = Vector3d::Zero();
    Vector3d lowest = Vector3d::Constant(-1);
    Vector3d highest = entries.at(source).layout.cells;
    for (int axis = 0; axis < 3; axis++)
        if (field.boundary[axis] == Boundary::Periodic) {
            period[axis] = field.grid.getShape()[axis];
            inversePeriod[axis] = 1 / period[axis];
        } else if (field.boundary[axis] == Boundary::Clamped) {
            // The gradient along this axis is zero at the start of the first cell and of the last.
            lowest[axis] = 0;
            highest[axis] -= 1;
        } else
            zeroEdges[axis] = 1;
    const Vector3d center = getCellCenter(field);
    writePotential(records, source, center);
    records.addVector(center, field.scale)
        .addVector(period)
        .addVector(inversePeriod)
        .addVector(lowest)
        .addVector(highest)
        .addVector(zeroEdges);
}

} // namespace GridBodyPlugin
