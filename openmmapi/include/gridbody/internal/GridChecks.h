#pragma once

#include "gridbody/FixedGrid.h"
#include "gridbody/internal/Errors.h"
#include <utility>

namespace GridBodyPlugin {

/** Throw if a grid has no unit: values in kT/e or kcal/mol would give plausible but wrong results. */
inline void requireUnit(const std::string& name, const Grid& grid) {
    if (!grid.hasUnit())
        throwException(name, ": the grid was read without a unit. Pass one, as in ",
                       "Grid.read(path, unit=kilocalories_per_mole).");
}

inline void validateFixedGrid(const std::string& name, const FixedGrid& field) {
    if (!std::isfinite(field.scale))
        throwException(name, ": the scale is ", field.scale, ", but must be finite.");
    for (const Boundary rule : field.boundary)
        if (rule < Boundary::Zero || rule > Boundary::Periodic)
            throwException(name, ": a boundary is ", std::to_underlying(rule),
                           ", but must be Zero, Clamped or Periodic.");
    if (field.cellCenter && !std::isfinite(field.cellCenter->dot(*field.cellCenter)))
        throwException(name, ": the cell center is ", *field.cellCenter, ", but must be finite.");
}

} // namespace GridBodyPlugin
