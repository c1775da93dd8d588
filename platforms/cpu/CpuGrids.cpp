#include "CpuGrids.h"

namespace GridBodyPlugin {

static_assert(TiledSites::TileSize == BatchSize);

CpuSites::CpuSites(const SiteSet& siteSet) {
    const TiledSites tiled(siteSet, TilesPerCluster);
    tiles.resize(tiled.tiles.size());
    for (size_t i = 0; i < tiled.sites.size(); i++) {
        Batch& tile = tiles[i / BatchSize];
        const Eigen::Vector3f position = tiled.sites[i].position.cast<float>();
        tile.x[i % BatchSize] = position[0];
        tile.y[i % BatchSize] = position[1];
        tile.z[i % BatchSize] = position[2];
        tile.w[i % BatchSize] = static_cast<float>(tiled.sites[i].weight);
    }
    for (const auto& [from, to] : {std::pair(&tiled.tiles, &tileSpheres), {&tiled.clusters, &clusterSpheres}})
        for (const TiledSites::Sphere& sphere : *from)
            to->push_back({sphere.center.cast<float>(), static_cast<float>(sphere.radius)});
}

CpuPotential::CpuPotential(const Grid& grid, int stencilWidth, const std::array<Boundary, 3>& boundary)
    : layout(grid, stencilWidth, boundary), boundary(boundary), margin(stencilWidth - 1),
      values(layout.getNumNodes() + 4) {
    layout.copyValues(values.data());
    if (hasZeroBoundaries())
        map = layout.computeClearanceMap();
    const Eigen::Vector3f cells = layout.cells.cast<float>();
    view = {values.data(),
            layout.strides[0],
            layout.strides[1],
            {cells[0], cells[1], cells[2]},
            stencilWidth == 4};
}

Vector3d CpuPotential::toCellCoordinates(const Vector3d& point) const {
    Vector3d cell = layout.toCells * point + layout.cellOffset;
    for (int axis = 0; axis < 3; axis++)
        if (boundary[axis] == Boundary::Clamped)
            cell[axis] = std::clamp(cell[axis], 0.0, layout.cells[axis] - 1);
        else if (const double period = layout.cells[axis] - margin; boundary[axis] == Boundary::Periodic)
            cell[axis] -= period * std::floor((cell[axis] - 0.5) / period);
    return cell;
}

bool CpuPotential::isInterior(const Vector3d& cell) const {
    for (int axis = 0; axis < 3; axis++)
        if (boundary[axis] == Boundary::Zero &&
            !(cell[axis] >= margin && cell[axis] <= layout.cells[axis] - margin))
            return false;
    return true;
}

} // namespace GridBodyPlugin
