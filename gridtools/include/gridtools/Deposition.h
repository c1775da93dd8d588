#pragma once

#include "gridbody/Matrix.h"
#include <vector>

namespace GridBodyPlugin {

/**
 * Distribute each amount over order^3 lattice nodes with Lagrange weights, which conserve all moments below
 * that order. Returns one value per node, with the last axis running fastest.
 *
 * @param points  in lattice steps from the first node
 * @param shape   the number of nodes along each axis
 * @param order   from 1 to 6, and at most the smallest element of `shape`
 */
std::vector<double> spreadAmounts(const std::vector<Vec3>& points, const std::vector<double>& amounts,
                                  const std::array<int, 3>& shape, int order);

} // namespace GridBodyPlugin
