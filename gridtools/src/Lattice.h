#pragma once

#include "gridbody/Grid.h"
#include "gridbody/internal/Errors.h"
#include <algorithm>

namespace GridBodyPlugin {

using Shape = std::array<int, 3>;

/** Convert node counts to a shape. Throws unless they are positive integers within Grid::MaxNodes. */
template <class Counts>
Shape validateShape(std::string_view name, const Counts& counts) {
    const std::string text = formatMessage("(", counts[0], ", ", counts[1], ", ", counts[2], ")");
    if (!std::ranges::all_of(counts, [](double count) { return count >= 1 && count == std::floor(count); }))
        throwException(name, ": the node counts must be positive integers, got ", text, ".");
    if (1.0 * counts[0] * counts[1] * counts[2] > Grid::MaxNodes)
        throwException(name, ": the node counts ", text, " exceed the limit of ", Grid::MaxNodes, " nodes.");
    return {static_cast<int>(counts[0]), static_cast<int>(counts[1]), static_cast<int>(counts[2])};
}

inline size_t countNodes(const Shape& shape) {
    return static_cast<size_t>(shape[0]) * shape[1] * shape[2];
}

/** Throws unless the points are finite and each has one element of `values`. */
inline void validatePoints(const char* function, const std::vector<Vec3>& points, const char* valuesName,
                           const std::vector<double>& values) {
    if (values.size() != points.size())
        throwException(function, ": ", valuesName, " must have one element for each of the ", points.size(),
                       " points, got ", values.size(), ".");
    for (size_t i = 0; i < points.size(); i++)
        if (!std::isfinite(points[i].dot(points[i])))
            throwException(function, ": point ", i, " must be finite, got ", points[i], ".");
}

inline size_t computeRowOffset(const Shape& shape, int i, int j) {
    return (static_cast<size_t>(i) * shape[1] + j) * shape[2];
}

/** Call visit(node index, squared distance from the center) for each node in a sphere. */
template <class Visit>
void forEachNodeWithin(const Shape& shape, const Vec3& center, double radius, Visit visit) {
    const auto computeRange = [&](int axis, double partialSquare) {
        const double halfWidth = std::sqrt(std::max(radius * radius - partialSquare, 0.0));
        const auto clampIndex = [&](double index) {
            return static_cast<int>(std::clamp<double>(index, 0, shape[axis]));
        };
        return std::pair(clampIndex(std::ceil(center[axis] - halfWidth)),
                         clampIndex(std::ceil(center[axis] + halfWidth)));
    };
    for (auto [i, endI] = computeRange(0, 0); i < endI; i++) {
        const double squareX = (i - center[0]) * (i - center[0]);
        for (auto [j, endJ] = computeRange(1, squareX); j < endJ; j++) {
            const double squareXY = squareX + (j - center[1]) * (j - center[1]);
            const size_t rowOffset = computeRowOffset(shape, i, j);
            for (auto [k, endK] = computeRange(2, squareXY); k < endK; k++)
                visit(rowOffset + k, squareXY + (k - center[2]) * (k - center[2]));
        }
    }
}

} // namespace GridBodyPlugin
