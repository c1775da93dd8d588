#pragma once

#include "gridbody/internal/Algebra.h"
#include <algorithm>
#include <vector>

namespace GridBodyPlugin {

/** A subset of points, in which each was the farthest from those before it. The first point starts it. */
struct FarthestPoints {
    /** Select points until all are within `maxRadius` of one, or until there are `maxCount`. */
    FarthestPoints(const std::vector<Vector3d>& points, double maxRadius, size_t maxCount)
        : nearest(points.size()) {
        std::vector<double> squaredDistances(points.size(), INFINITY);
        for (size_t next = 0; radius > maxRadius && indices.size() < maxCount;) {
            for (size_t i = 0; i < points.size(); i++)
                if (const double value = (points[i] - points[next]).squaredNorm();
                    value < squaredDistances[i]) {
                    squaredDistances[i] = value;
                    nearest[i] = indices.size();
                }
            indices.push_back(next);
            next = std::ranges::max_element(squaredDistances) - squaredDistances.begin();
            radius = std::sqrt(squaredDistances[next]);
        }
    }

    std::vector<size_t> indices;
    /** For each point, the nearest member of the subset, as an index into `indices`. */
    std::vector<size_t> nearest;
    /** The largest distance of a point from the subset. */
    double radius = INFINITY;
};

} // namespace GridBodyPlugin
