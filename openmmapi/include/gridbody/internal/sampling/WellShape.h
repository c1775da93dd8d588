#pragma once

#include "gridbody/internal/sampling/PairEvaluator.h"

namespace GridBodyPlugin {

/** A local minimum of the pair energy. */
struct PoseMinimum {
    PairPose pose;
    /** In kT. */
    double energy = 0;
    /** For each coordinate, the displacement that moves a contact by one grid spacing. */
    Vector6d scales = Vector6d::Ones();
    /** For each coordinate, the width of a well along which the energy is constant. */
    Vector6d maxWidths = Vector6d::Ones();
};

/**
 * Estimate the covariance of the displacements in each well, from the points at which the energy has risen
 * by about kT. The local Hessian alone would misjudge a flat well, or linearly interpolated grids.
 */
std::vector<Matrix6d> measureWellCovariances(std::span<const PoseMinimum> minima, PairEvaluator& evaluator);

} // namespace GridBodyPlugin
