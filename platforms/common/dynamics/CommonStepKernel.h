#pragma once

#include "DevicePoseEvaluator.h"
#include "device/DeviceBodies.h"
#include "gridbody/internal/dynamics/StepKernel.h"

namespace GridBodyPlugin {

/** The rigid integrators on CUDA and OpenCL: step.cc. Without constraints, one launch moves everything. */
class CommonStepKernel : public IntegrateRigidStepKernel {
public:
    /** @param evaluators  those of the Context's GridBodyForces, for fused steps */
    CommonStepKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context, Compiler compiler,
                     std::shared_ptr<const EvaluatorList> evaluators);

    void setPlan(std::shared_ptr<const StepPlan> newPlan) override;
    void saveForces(OpenMM::ContextImpl& context) override;
    void addSavedForces(OpenMM::ContextImpl& context, int weight) override;
    void execute(OpenMM::ContextImpl& context, double constraintTolerance) override;
    bool executeFusedSteps(OpenMM::ContextImpl& context, int steps) override;
    std::optional<Failure> takeFailure() override;
    InstabilityReport takeInstabilityReport() override { return std::exchange(instabilityReport, {}); }
    bool hasSinglePrecisionPositions() const override { return device.getMixedSize() == sizeof(float); }
    double computeKineticEnergy(OpenMM::ContextImpl& context) override;

private:
    /** The fields of `SlotArrays` in step.cc. A step modifies those from Positions on. */
    enum SlotArray : int {
        Coefficients,
        DiffusionGrids,
        Particles,
        Positions,
        Corrections,
        Velocities,
        SlotArrayCount
    };
    using SlotArrays = std::array<OpenMM::ArrayInterface*, SlotArrayCount>;

    void uploadSettings();
    void uploadBodies();
    void uploadParticles();
    SlotArrays getSlotArrays();
    /** @param evaluator  for a fused step; null for one that reads the Context's forces */
    DeviceKernel createStepKernel(DevicePoseEvaluator* evaluator, const SlotArrays& arrays);
    DeviceKernel createArrayKernel(const std::string& name);
    bool canStepInSortedOrder(const ParticleTerm& term);
    void stepInSortedOrder(DevicePoseEvaluator& evaluator, int steps);
    void prepareStep();
    void launchStage(DeviceKernel& kernel, StepStage stage, int firstHead = 0);
    void advanceClock();

    Device device;
    std::shared_ptr<const EvaluatorList> evaluators;
    std::shared_ptr<const StepPlan> plan;
    DeviceBodies bodies;
    /** Only its periodic cells are used, for the grids of the bath. */
    DeviceBins bins{device};
    DevicePotentials bathGrids{device};
    /** The range of slots that contains all free particles. */
    int firstSlot = 0, slotCount = 0;
    OpenMM::ComputeArray settings, axisFactors, motions, loads, bodyDiffusionGrids, coefficients,
        slotDiffusionGrids, savedForces, status, kineticParts, bodyDrifts, particleDrifts;
    InstabilityReport instabilityReport;
    /** Whether every free particle is a probe. It is computed on first use. */
    std::optional<bool> probesCoverParticles;
    std::array<OpenMM::ComputeArray, SlotArrayCount> sortedArrays;
    DeviceKernel stepKernel, fusedKernel, sortedKernel, permuteKernel, savedForceKernel, kineticKernel;
};

} // namespace GridBodyPlugin
