#pragma once

#include "GridSampler.h"
#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** Samples the far field of a type, in its body frame. */
class FarFieldSampler {
public:
    FarFieldSampler(const EnergyModel::Type& type, const FarFieldFunction& function)
        : type(type), function(function) {}

    Sample operator()(const Vector3d& point) const {
        const auto [value, gradient] = function.sum(type.farSites, point);
        return {value, gradient, point.norm() <= type.getFarFieldRadius()};
    }

    /** Add the far field to a sample of the type's grid. An expression applies throughout its range. */
    Sample addTo(const Sample& grid, const Vector3d& point) const {
        const Sample far = (*this)(point);
        return {grid.value + far.value, grid.gradient + far.gradient, far.isInterior || grid.isInterior};
    }

private:
    const EnergyModel::Type& type;
    FarFieldFunction function;
};

} // namespace GridBodyPlugin
