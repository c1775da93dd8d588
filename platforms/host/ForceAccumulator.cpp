#include "ForceAccumulator.h"
#include <ranges>

namespace GridBodyPlugin {

ForceAccumulator::ForceAccumulator(const EnergyModel& model, std::span<const BodyPose> poses,
                                   Particles particles, const Matrix3& box,
                                   const std::map<std::string, double>& parameters)
    : particles(particles), box(model.periodic ? std::optional(box) : std::nullopt),
      images(model.listImages(box)), parameters(parameters), scales(model.computeKeyScales(parameters)),
      keyEnergies(model.keys.size()), derivatives(model.derivativeNames.size()), model(model) {
    if (model.periodic)
        cell = PeriodicCell::createCuboid(box);
    bodies.reserve(poses.size());
    for (int body = 0; body < model.getNumBodies(); body++)
        bodies.push_back({poses[body], {}, &model.getTypeOfBody(body)});
}

void ForceAccumulator::addDerivatives(const std::vector<double>& values, double scale) {
    for (size_t i = 0; i < values.size(); i++)
        derivatives[i] += scale * values[i];
}

void ForceAccumulator::finishSums() {
    for (PosedBody& body : bodies)
        body.hasOverflow = !isWithinForceLimit(body.wrench.force) ||
                           !isWithinForceLimit(body.wrench.torque) || !(std::abs(body.energy) < ForceLimit);
    for (size_t key = 0; key < keyEnergies.size(); key++)
        for (size_t i = 0; i < derivatives.size(); i++)
            if (model.interactions[key].scaleParameter == model.derivativeNames[i])
                derivatives[i] += keyEnergies[key];
}

EnergyBreakdown ForceAccumulator::getBreakdown() const {
    EnergyBreakdown breakdown;
    for (const auto& [scale, energy] : std::views::zip(scales, keyEnergies))
        breakdown.byKey.push_back(scale * energy);
    for (const PosedBody& body : bodies)
        breakdown.byBody.push_back(body.energy);
    return breakdown;
}

} // namespace GridBodyPlugin
