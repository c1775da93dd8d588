#include "gridbody/SiteSet.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

namespace {

SiteSet extractNonZeroNodes(const Grid& grid) {
    std::vector<Vec3> positions;
    std::vector<double> weights;
    for (int i = 0; i < grid.getShape()[0]; i++)
        for (int j = 0; j < grid.getShape()[1]; j++)
            for (int k = 0; k < grid.getShape()[2]; k++)
                if (grid.getValue(i, j, k) != 0) {
                    positions.push_back(grid.getPosition(i, j, k));
                    weights.push_back(grid.getValue(i, j, k));
                }
    return {std::move(positions), std::move(weights)};
}

} // namespace

SiteSet::SiteSet(std::vector<Vec3> positions, std::vector<double> weights) {
    if (positions.size() != weights.size() || std::ssize(weights) > Grid::MaxNodes)
        throwException("SiteSet: positions and weights must have the same length, of at most ",
                       Grid::MaxNodes, ", got ", positions.size(), " and ", weights.size(), ".");
    double maxSquare = 0;
    for (size_t i = 0; i < positions.size(); i++) {
        const double square = positions[i].dot(positions[i]);
        if (!std::isfinite(square) || !std::isfinite(weights[i]))
            throwException("SiteSet: site ", i, " must be finite, got position ", positions[i],
                           " and weight ", weights[i], ".");
        maxSquare = std::max(maxSquare, square);
    }
    const double radius = positions.empty() ? -1 : std::sqrt(maxSquare);
    data = std::make_shared<const Data>(std::move(positions), std::move(weights), radius);
}

SiteSet::SiteSet(const Grid& density) : SiteSet(extractNonZeroNodes(density)) {}

} // namespace GridBodyPlugin
