#pragma once

#include "gridbody/Matrix.h"
#include <vector>

namespace GridBodyPlugin {

/**
 * Compute the sum over the points of weight * f(distance) at each node of a cubic lattice. The last axis of
 * the result runs fastest.
 *
 * @param points  in lattice steps from the first node
 * @param shape   the number of nodes along each axis
 * @param table   f at equal intervals of the squared distance, from 0 to cutoff^2, for linear interpolation
 * @param cutoff  the distance in lattice steps beyond which f is zero
 */
std::vector<double> sumRadialFunction(const std::vector<Vec3>& points, const std::vector<double>& weights,
                                      const std::array<int, 3>& shape, const std::vector<double>& table,
                                      double cutoff);

} // namespace GridBodyPlugin
