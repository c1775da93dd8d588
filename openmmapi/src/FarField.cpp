#include "gridbody/internal/FarFieldFunction.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

std::pair<double, Vector3d> FarFieldFunction::sum(const SiteSet& sources, const Vector3d& point) const {
    constexpr double SwitchWidth = 1 - FarField::SwitchStart;
    double value = 0;
    Vector3d gradient = Vector3d::Zero();
    for (const auto& [position, charge] : std::views::zip(sources.getPositions(), sources.getWeights())) {
        const Vector3d offset = point - toEigen(position);
        const double clamped = std::max(offset.norm(), FarField::CoreRadius);
        const double distance = (clamped + offset.squaredNorm() / clamped) / 2;
        if (distance >= cutoff)
            continue;
        const double t = std::max((distance / cutoff - FarField::SwitchStart) / SwitchWidth, 0.0);
        const double factor = 1 - t * t * (3 - 2 * t);
        const double factorSlope = -6 * t * (1 - t) / (SwitchWidth * cutoff);
        const double term = coulombConstant * charge * std::exp(-screening * distance) / distance;
        value += term * factor;
        gradient += term * (factorSlope - factor * (screening + 1 / distance)) / clamped * offset;
    }
    return {value, gradient};
}

std::vector<double> FarField::computePotential(const std::vector<Vec3>& points) const {
    const FarFieldFunction function{coulombConstant, screening, cutoff};
    std::vector<double> values(points.size());
    std::ranges::transform(points, values.begin(),
                           [&](const Vec3& point) { return function.sum(sources, toEigen(point)).first; });
    return values;
}

} // namespace GridBodyPlugin
