#include "gridtools/Deposition.h"
#include "Lattice.h"

namespace GridBodyPlugin {

namespace {

constexpr int MaxOrder = 6;

/** Compute the weights along one axis, and return the index of the first node that they apply to. */
int computeLagrangeWeights(double coordinate, int nodeCount, int order,
                           std::array<double, MaxOrder>& weights) {
    const auto first =
        static_cast<int>(std::clamp<double>(std::floor(coordinate + 1 - order / 2.0), 0, nodeCount - order));
    for (int node = 0; node < order; node++) {
        double product = 1;
        double divisor = 1;
        for (int other = 0; other < order; other++) {
            product *= other == node ? 1 : coordinate - first - other;
            divisor *= other == node ? 1 : node - other;
        }
        weights[node] = product / divisor;
    }
    return first;
}

} // namespace

std::vector<double> spreadAmounts(const std::vector<Vec3>& points, const std::vector<double>& amounts,
                                  const Shape& shape, int order) {
    validatePoints("spreadAmounts", points, "amounts", amounts);
    std::vector<double> values(countNodes(validateShape("spreadAmounts", shape)));
    if (const int limit = std::min(MaxOrder, std::ranges::min(shape)); order < 1 || order > limit)
        throwException("spreadAmounts: order must be from 1 to ", limit, " for this shape, got ", order, ".");
    for (size_t n = 0; n < points.size(); n++) {
        std::array<std::array<double, MaxOrder>, 3> weights{};
        Shape first{};
        for (int axis = 0; axis < 3; axis++)
            first[axis] = computeLagrangeWeights(points[n][axis], shape[axis], order, weights[axis]);
        for (int i = 0; i < order; i++)
            for (int j = 0; j < order; j++) {
                double* row = &values[computeRowOffset(shape, first[0] + i, first[1] + j) + first[2]];
                const double rowAmount = amounts[n] * weights[0][i] * weights[1][j];
                for (int k = 0; k < order; k++)
                    row[k] += rowAmount * weights[2][k];
            }
    }
    return values;
}

} // namespace GridBodyPlugin
