#pragma once

#include "device/Device.h"
#include "gridbody/internal/force/ForceModel.h"
#include "openmm/common/ComputeForceInfo.h"

namespace GridBodyPlugin {

/** Keeps each body complete when OpenMM reorders and wraps molecules. */
class BodyBonds : public OpenMM::ComputeForceInfo {
public:
    explicit BodyBonds(const ForceModel& model) {
        for (const ForceModel::Member& body : model.bodies)
            for (size_t i = 1; i < body.particles.size(); i++)
                bonds.emplace_back(body.particles[i - 1], body.particles[i]);
    }
    int getNumParticleGroups() override { return getIntSize(bonds); }
    void getParticlesInGroup(int index, std::vector<int>& particles) override {
        particles = {bonds[index].first, bonds[index].second};
    }

private:
    std::vector<std::pair<int, int>> bonds;
};

} // namespace GridBodyPlugin
