#pragma once

#include "HostStep.h"
#include "gridbody/internal/Parallel.h"
#include <span>

namespace GridBodyPlugin {

/** The step kernel that Reference and CPU share. They differ in the order of work and in drawing noise. */
class HostStepKernel : public IntegrateRigidStepKernel {
public:
    void setPlan(std::shared_ptr<const StepPlan> newPlan) override { plan = std::move(newPlan); }
    void saveForces(OpenMM::ContextImpl& context) override;
    void addSavedForces(OpenMM::ContextImpl& context, int weight) override;
    void execute(OpenMM::ContextImpl& context, double constraintTolerance) override;
    std::optional<Failure> takeFailure() override { return std::exchange(failure, std::nullopt); }
    InstabilityReport takeInstabilityReport() override { return driftHistory.takeReport(); }
    double computeKineticEnergy(OpenMM::ContextImpl& context) override;

protected:
    /** @param threads  null to use the calling thread */
    HostStepKernel(const OpenMM::Platform& platform, OpenMM::ThreadPool* threads)
        : IntegrateRigidStepKernel(platform), threads(threads) {}

    template <class Visit>
    void forEachBody(int bodyCount, Visit visit) const {
        runInParallel(threads, bodyCount, 15, 2, [&](size_t first, size_t end) {
            for (size_t body = first; body < end; body++)
                visit(static_cast<int>(body));
        });
    }

private:
    /** Take the Brownian step of all bodies. */
    virtual void diffuseBodies(HostStep& step, int bodyCount) const = 0;
    /** Fill `noise` with drawNormalNoise() of each particle. */
    virtual void drawParticleNoise(const StepSettings& settings, long long step,
                                   std::span<const StepPlan::ParticleStep> particles,
                                   std::span<Vec3> noise) const = 0;

    /** Visit the free particles whose force is valid, each with its noise if `needsNoise`. */
    template <class Visit>
    void forEachParticle(HostStep& step, bool needsNoise, Visit visit) const;
    void moveParticles(HostStep& step) const;
    void moveConstrainedParticles(HostStep& step, OpenMM::ContextImpl& context, double tolerance) const;

    OpenMM::ThreadPool* threads;
    std::shared_ptr<const StepPlan> plan;
    std::vector<Vec3> savedForces;
    std::optional<Failure> failure;
    DriftHistory driftHistory;
};

} // namespace GridBodyPlugin
