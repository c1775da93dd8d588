#include "gridtools/DistanceField.h"
#include "Lattice.h"

namespace GridBodyPlugin {

std::vector<double> computeDistanceToSpheres(const std::vector<Vec3>& centers,
                                             const std::vector<double>& radii, const Shape& shape,
                                             double maxDistance) {
    validatePoints("computeDistanceToSpheres", centers, "radii", radii);
    requireFinite("computeDistanceToSpheres: maxDistance", maxDistance);
    std::vector<double> values(countNodes(validateShape("computeDistanceToSpheres", shape)), maxDistance);
    for (size_t n = 0; n < centers.size(); n++) {
        const double radius = radii[n];
        if (!std::isfinite(radius))
            throwException("computeDistanceToSpheres: radius ", n, " must be finite, got ", radius, ".");
        forEachNodeWithin(
            shape, centers[n], radius + maxDistance, [&values, radius](size_t node, double square) {
                // Most nodes are nearer to an earlier sphere, and this test needs no square root.
                if (const double bound = values[node] + radius; bound > 0 && square < bound * bound)
                    values[node] = std::sqrt(square) - radius;
            });
    }
    return values;
}

} // namespace GridBodyPlugin
