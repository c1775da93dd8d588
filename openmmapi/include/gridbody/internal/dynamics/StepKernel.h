#pragma once

#include "gridbody/internal/dynamics/StabilityMonitor.h"
#include "openmm/KernelImpl.h"
#include <optional>

namespace GridBodyPlugin {

/** Takes the steps of a rigid integrator. */
class IntegrateRigidStepKernel : public OpenMM::KernelImpl {
public:
    /** A body or particle that could not be moved. No later step moves anything. */
    struct Failure {
        long long step;
        bool isBody;
        int index;
    };

    static const char* Name() { return "IntegrateRigidStep"; }
    explicit IntegrateRigidStepKernel(const OpenMM::Platform& platform) : KernelImpl(Name(), platform) {}

    /** Set the plan. This is called before the first step, and whenever the model or the settings change. */
    virtual void setPlan(std::shared_ptr<const StepPlan> plan) = 0;
    /** Save the forces that the Context holds. */
    virtual void saveForces(OpenMM::ContextImpl& context) = 0;
    /** Add a multiple of the saved forces to those that the Context holds now. */
    virtual void addSavedForces(OpenMM::ContextImpl& context, int weight) = 0;
    /** Take one step with the forces that the Context holds, and advance its clock. */
    virtual void execute(OpenMM::ContextImpl& context, double constraintTolerance) = 0;
    /**
     * Take steps with the pose evaluator of the Context's only force, bypassing OpenMM's force evaluation.
     * The System must have no virtual sites and no constraints among free particles. A platform without
     * this path does nothing and returns false.
     */
    virtual bool executeFusedSteps(OpenMM::ContextImpl& /*context*/, int /*steps*/) { return false; }
    /** Wait for all submitted steps, then return and clear their first failure, if any. */
    virtual std::optional<Failure> takeFailure() = 0;
    /** Return and clear the report of unstable steps up to the latest takeFailure(). */
    virtual InstabilityReport takeInstabilityReport() = 0;
    virtual bool hasSinglePrecisionPositions() const { return false; }
    /** Compute the sum of m v^2 / 2 over the particles. */
    virtual double computeKineticEnergy(OpenMM::ContextImpl& context) = 0;

    /** Report that forces may have changed since the previous step, or with `positionsChanged`, positions. */
    void interruptDriftHistory(bool positionsChanged) {
        driftClock.isContinuous = false;
        driftClock.tick += positionsChanged ? 1U << 20 : 0;
    }

protected:
    /** Advance the drift clock. Subclasses call this after each step. */
    void advanceDriftClock() { driftClock = {.tick = driftClock.tick + 1, .isContinuous = true}; }

    /**
     * The initial tick exceeds the maximum age of a record, so that the initial records at tick 0 are stale.
     */
    DriftClock driftClock{.tick = 1U << 30};
};

} // namespace GridBodyPlugin
