#pragma once

#include "HostForceKernels.h"
#include "HostStepKernel.h"
#include "PlatformData.h"
#include "VectorKernels.h"

namespace GridBodyPlugin {

/** The force kernels of one Context. */
using ForceKernelList = std::vector<HostForceKernel*>;

/** The host step on OpenMM's threads, with vectorized noise for particles, where noise is the main cost. */
class CpuStepKernel : public HostStepKernel {
public:
    CpuStepKernel(const OpenMM::Platform& platform, OpenMM::ThreadPool& threads,
                  std::shared_ptr<const ForceKernelList> forceKernels)
        : HostStepKernel(platform, &threads), forceKernels(std::move(forceKernels)) {}

    /** This avoids OpenMM's overhead per force evaluation, which dominates in a small System. */
    bool executeFusedSteps(OpenMM::ContextImpl& context, int steps) override {
        for (int step = 0; step < steps; step++) {
            std::ranges::fill(*getReferenceData(context).forces, Vec3());
            forceKernels->at(0)->execute(context, {});
            execute(context, 0);
        }
        return true;
    }

private:
    /** Bodies are uncoupled, so one pass takes each through all three stages. */
    void diffuseBodies(HostStep& step, int bodyCount) const override {
        forEachBody(bodyCount, [&](int index) {
            if (const auto body = step.gatherWrench(index))
                step.updatePose(*body, step.computeDisplacement(*body));
        });
    }

    void drawParticleNoise(const StepSettings& settings, long long step,
                           std::span<const StepPlan::ParticleStep> particles,
                           std::span<Vec3> noise) const override {
        for (size_t first = 0; first < particles.size(); first += BatchSize) {
            const size_t size = std::min<size_t>(BatchSize, particles.size() - first);
            std::array<int, BatchSize> indices{};
            for (size_t i = 0; i < size; i++)
                indices[i] = particles[first + i].particle;
            Batch batch;
            kernels.drawNoise(settings.seed, settings.noiseEpoch, step,
                              std::to_underlying(NoiseStream::Particle), indices.data(), batch);
            for (size_t i = 0; i < size; i++)
                noise[first + i] = {batch.x[i], batch.y[i], batch.z[i]};
        }
    }

    const VectorKernels& kernels = selectVectorKernels();
    std::shared_ptr<const ForceKernelList> forceKernels;
};

} // namespace GridBodyPlugin
