#pragma once

#include "gridbody/FarField.h"
#include "gridbody/internal/Algebra.h"

namespace GridBodyPlugin {

/** The function of distance that FarField defines, in double precision. */
struct FarFieldFunction {
    /** Sum the potential of sources at a point in their frame. Returns the value and the gradient. */
    std::pair<double, Vector3d> sum(const SiteSet& sources, const Vector3d& point) const;

    double coulombConstant = 0, screening = 0, cutoff = 0;
};

} // namespace GridBodyPlugin
