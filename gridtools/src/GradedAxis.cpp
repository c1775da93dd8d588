#include "GradedAxis.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

std::vector<double> computeGradedOffsets(const Grading& grading) {
    // The scheme is of fourth order only if the ratio of successive steps changes gradually.
    constexpr double RatioGrowth = 1.08, MaxAccurateRatio = 1.2, OuterRatioGrowth = 1.04;
    constexpr double MaxStepInDebyeLengths = 0.55;
    // The potential is zero on the boundary. Either distance keeps the resulting error below 0.1%.
    constexpr double BoundaryInDebyeLengths = 4, BoundaryInBodySizes = 500;
    std::vector<double> offsets;
    double offset = 0, step = 1, ratio = 1;
    while (offset < grading.accurateDistance || offsets.size() < 2) {
        ratio = std::min(ratio * RatioGrowth, MaxAccurateRatio);
        if (step * ratio * grading.screening > MaxStepInDebyeLengths)
            ratio = std::max(MaxStepInDebyeLengths / (step * grading.screening), 1.0);
        offsets.push_back(offset += step *= ratio);
    }
    const double accurateEnd = offset;
    while (offsets[offsets.size() - 2] < grading.coveredDistance ||
           ((offset - accurateEnd) * grading.screening < BoundaryInDebyeLengths &&
            offset < BoundaryInBodySizes * (grading.bodySize + 2 * accurateEnd))) {
        ratio *= OuterRatioGrowth;
        offsets.push_back(offset += step *= ratio);
    }
    return offsets;
}

GradedAxis createGradedAxis(int first, int last, const std::vector<double>& offsets) {
    GradedAxis axis;
    std::vector<double>& x = axis.coordinates;
    for (const double offset : std::views::reverse(offsets))
        x.push_back(first - offset);
    for (int index = first; index <= last; index++)
        x.push_back(index);
    for (const double offset : offsets)
        x.push_back(last + offset);
    // The weight is the derivative of the coordinate by the index, to fourth order where there are the nodes.
    const int end = static_cast<int>(x.size()) - 1;
    for (int i = 0; i <= end; i++) {
        const double centralDifference = (x[std::min(i + 1, end)] - x[std::max(i - 1, 0)]) / 2;
        axis.widths.push_back(i < 2 || i > end - 2 ? centralDifference
                                                   : (16 * centralDifference - (x[i + 2] - x[i - 2])) / 12);
    }
    return axis;
}

CubicStencil::CubicStencil(const std::vector<double>& coordinates, double position)
    : first(std::clamp<int>(std::ranges::upper_bound(coordinates, position) - coordinates.begin() - 2, 0,
                            coordinates.size() - 4)) {
    for (int i = 0; i < 4; i++) {
        double numerator = 1, denominator = 1;
        for (int j = 0; j < 4; j++)
            if (j != i) {
                numerator *= position - coordinates[first + j];
                denominator *= coordinates[first + i] - coordinates[first + j];
            }
        weights[i] = numerator / denominator;
    }
}

} // namespace GridBodyPlugin
