#pragma once

#include "gridbody/Matrix.h"
#include <vector>

namespace GridBodyPlugin {

/**
 * Compute the minimum over the spheres of |node - center| - radius at each node of a cubic lattice. All
 * lengths are in lattice steps, and the last axis of the result runs fastest.
 *
 * @param centers      relative to the first node
 * @param shape        the number of nodes along each axis
 * @param maxDistance  the upper bound of the result
 */
std::vector<double> computeDistanceToSpheres(const std::vector<Vec3>& centers,
                                             const std::vector<double>& radii,
                                             const std::array<int, 3>& shape, double maxDistance);

} // namespace GridBodyPlugin
