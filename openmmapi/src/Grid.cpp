#include "gridbody/Grid.h"
#include "gridbody/internal/Errors.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

double computeLength(const Vec3& v) {
    return std::sqrt(v.dot(v));
}

} // namespace

Grid::Grid(std::vector<double> values, const std::array<int, 3>& shape, const Vec3& origin,
           const Matrix3& steps, bool hasUnit) {
    const std::string shapeText = formatMessage(shape[0], " x ", shape[1], " x ", shape[2]);
    const double nodeCount = static_cast<double>(shape[0]) * shape[1] * shape[2];
    if (std::ranges::min(shape) < 1 || nodeCount > MaxNodes)
        throwException("Grid: shape is ", shapeText, ", but must have from 1 to ", MaxNodes, " nodes.");
    if (static_cast<double>(values.size()) != nodeCount)
        throwException("Grid: got ", values.size(), " values, but shape ", shapeText,
                       " requires one per node.");
    if (!std::isfinite(computeLength(origin)))
        throwException("Grid: the origin is ", origin, ", but must be finite.");

    const double volume = std::abs(steps[0].dot(steps[1].cross(steps[2])));
    if (!std::isfinite(volume) ||
        volume <= 1e-6 * computeLength(steps[0]) * computeLength(steps[1]) * computeLength(steps[2]))
        throwException("Grid: the steps are ", steps[0], ", ", steps[1], " and ", steps[2],
                       ", but must be finite and not singular (zero, or in one plane).");

    const auto invalid = std::ranges::find_if(values, [](double v) { return !std::isfinite(v); });
    if (invalid != values.end()) {
        const auto node = invalid - values.begin();
        throwException("Grid: the value at node (", node / shape[2] / shape[1], ", ",
                       node / shape[2] % shape[1], ", ", node % shape[2], ") is ", *invalid,
                       ", but must be finite.");
    }
    data = std::make_shared<const Data>(Data{std::move(values), shape, origin, steps, hasUnit});
}

} // namespace GridBodyPlugin
