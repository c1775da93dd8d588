#pragma once

#include "gridbody/Grid.h"
#include <optional>
#include <utility>

namespace GridBodyPlugin {

/** The boundary condition of a lab-frame grid along one axis, which defines values outside the grid. */
enum class Boundary { Zero, Clamped, Periodic };

/** A grid at rest in the lab frame. */
struct FixedGrid {
    /** Create a fixed grid with one boundary condition for all axes and a dimensionless scale. */
    FixedGrid(Grid grid, Boundary allAxes, double scale = 1)
        : grid(std::move(grid)), scale(scale), boundary{allAxes, allAxes, allAxes} {}

    /** The values, with positions in the lab frame. */
    Grid grid;
    /** A factor on the grid's values. */
    double scale;
    /** The boundary condition of each grid axis. The period of Periodic is the node count along that axis. */
    std::array<Boundary, 3> boundary;
    /**
     * In a periodic box the grid describes one cell, and every point is sampled at its image in that
     * cell. This is the cell's center, in nm. The default is the center of the grid.
     */
    std::optional<Vec3> cellCenter;
};

} // namespace GridBodyPlugin
