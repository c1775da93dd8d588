#include "SearchPlan.h"
#include "gridbody/internal/GridSupport.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

namespace {

double getRadius(const EnergyModel::Type& type) {
    return std::max(type.siteRadius, type.potentialRadius);
}

/** Return whether a type's sites sample only the potentials of later bodies. */
bool samplesOnlyLaterBodies(const EnergyModel& model, const EnergyModel::Type& type) {
    return std::ranges::equal(std::views::keys(type.sites), std::views::keys(type.potentials)) &&
           std::ranges::all_of(std::views::keys(type.sites), [&](int key) {
               return model.interactions[key].pairRule == GridBodyForce::OneWay;
           });
}

} // namespace

SearchPlan::SearchPlan(const EnergyModel& model)
    : onlyLaterBodiesAct(std::ranges::all_of(
          model.types, [&](const EnergyModel::Type& type) { return samplesOnlyLaterBodies(model, type); })) {
    std::vector<double> sizes(MaxOversizedBodies + 1, 0);
    for (const EnergyModel::Type& type : model.types)
        sizes.insert(sizes.end(),
                     std::min<size_t>(type.numBodies / model.numReplicas, MaxOversizedBodies + 1),
                     getRadius(type));
    std::ranges::sort(sizes, std::greater());

    // The minimum radii apply if only oversized bodies have grids.
    double siteRadius = 0.1;
    double potentialRadius = 0.1;
    double farFieldRadius = 0.1;
    for (const EnergyModel::Type& type : model.types) {
        isOversizedType.push_back(getRadius(type) > 1.5 * sizes[MaxOversizedBodies]);
        if (!isOversizedType.back() && type.numBodies > 0) {
            siteRadius = std::max(siteRadius, type.siteRadius);
            potentialRadius = std::max(potentialRadius, type.potentialRadius);
            farFieldRadius = std::max(farFieldRadius, type.getFarFieldRadius());
        }
    }
    for (int body = 0; body < model.bodiesPerReplica; body++)
        if (isOversizedType[model.bodyTypes[body]])
            oversizedBodies.push_back(body);
    bodyCutoff = std::min(std::max(model.bodyCutoff, model.selfCutoff), siteRadius + potentialRadius);
    particleCutoff = std::min(model.particleCutoff, std::max(potentialRadius, farFieldRadius));
    farFieldCutoff = std::min(model.farFieldCutoff, siteRadius + farFieldRadius);
}

BinLayout::BinLayout(const std::optional<Matrix3>& box, double cutoff) {
    // The margin covers rounding in the bin coordinates.
    const double width = std::max(cutoff * 1.01, 1e-3);
    toBins = box ? PeriodicCell::createParallelepiped(*box).duals : Matrix3d(Matrix3d::Identity() / width);
    for (int axis = 0; box && axis < 3; axis++) {
        counts[axis] =
            static_cast<int>(std::clamp<double>(1 / (toBins.row(axis).norm() * width), 1, MaxBinCount));
        toBins.row(axis) *= counts[axis];
    }
}

} // namespace GridBodyPlugin
