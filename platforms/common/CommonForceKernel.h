#pragma once

#include "DevicePoseEvaluator.h"
#include "device/DeviceBodies.h"

namespace GridBodyPlugin {

/** Drives the evaluator for a GridBodyForce in a Context: bodyForces.cc. */
class CommonForceKernel : public CalcGridBodyForceKernel {
public:
    /** @param evaluators  the Context's list, which contains this kernel's evaluator for its lifetime */
    CommonForceKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context,
                      const Compiler& compiler, std::shared_ptr<EvaluatorList> evaluators);
    ~CommonForceKernel() override { std::erase(*evaluators, &evaluator); }

    void setModel(std::shared_ptr<const ForceModel> newModel) override;
    double execute(OpenMM::ContextImpl& context, const EvaluationRequest& request) override;
    EnergyBreakdown getBreakdown() override;
    void synchronize() override;

private:
    void createKernels();

    Device device;
    DevicePoseEvaluator evaluator;
    std::shared_ptr<EvaluatorList> evaluators;
    std::shared_ptr<const ForceModel> model;
    DeviceBodies bodies;
    DeviceKernel fitKernel, distributeKernel;
};

} // namespace GridBodyPlugin
