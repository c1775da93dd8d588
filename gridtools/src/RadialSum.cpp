#include "gridtools/RadialSum.h"
#include "Lattice.h"

namespace GridBodyPlugin {

std::vector<double> sumRadialFunction(const std::vector<Vec3>& points, const std::vector<double>& weights,
                                      const Shape& shape, const std::vector<double>& table, double cutoff) {
    validatePoints("sumRadialFunction", points, "weights", weights);
    requirePositive("sumRadialFunction: cutoff", cutoff);
    if (table.size() < 2)
        throwException("sumRadialFunction: table must have at least 2 elements, got ", table.size(), ".");
    std::vector<double> values(countNodes(validateShape("sumRadialFunction", shape)));
    const int lastInterval = static_cast<int>(table.size()) - 2;
    const double scale = (lastInterval + 1) / (cutoff * cutoff);
    requirePositive("sumRadialFunction: the number of intervals / cutoff^2", scale);
    for (size_t n = 0; n < points.size(); n++)
        forEachNodeWithin(shape, points[n], cutoff, [&, weight = weights[n]](size_t node, double square) {
            const int index = std::min(static_cast<int>(square * scale), lastInterval);
            values[node] +=
                weight * (table[index] + (table[index + 1] - table[index]) * (square * scale - index));
        });
    return values;
}

} // namespace GridBodyPlugin
