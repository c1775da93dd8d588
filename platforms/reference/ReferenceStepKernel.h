#pragma once

#include "HostStepKernel.h"
#include "Noise.h"

namespace GridBodyPlugin {

/** The definition of a step. Each stage of a Brownian step completes for all bodies before the next. */
class ReferenceStepKernel : public HostStepKernel {
public:
    explicit ReferenceStepKernel(const OpenMM::Platform& platform) : HostStepKernel(platform, nullptr) {}

private:
    void diffuseBodies(HostStep& step, int bodyCount) const override {
        std::vector<HostStep::LoadedBody> bodies;
        for (int index = 0; index < bodyCount; index++)
            if (const auto body = step.gatherWrench(index))
                bodies.push_back(*body);
        std::vector<Vector6d> displacements;
        displacements.reserve(bodies.size());
        for (const HostStep::LoadedBody& body : bodies)
            displacements.push_back(step.computeDisplacement(body));
        for (size_t i = 0; i < bodies.size(); i++)
            step.updatePose(bodies[i], displacements[i]);
    }

    void drawParticleNoise(const StepSettings& settings, long long step,
                           std::span<const StepPlan::ParticleStep> particles,
                           std::span<Vec3> noise) const override {
        for (size_t i = 0; i < particles.size(); i++)
            noise[i] = toVec3(drawNormalNoise(settings, step, particles[i].particle, NoiseStream::Particle));
    }
};

} // namespace GridBodyPlugin
