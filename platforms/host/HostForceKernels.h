#pragma once

#include "HostPoseEvaluator.h"
#include "gridbody/internal/Parallel.h"

namespace GridBodyPlugin {

/** Fits bodies to a Context's particles, evaluates the poses, and distributes the wrenches. */
class HostForceKernel : public CalcGridBodyForceKernel {
public:
    /** @param threads  null to use the calling thread */
    HostForceKernel(const OpenMM::Platform& platform, std::unique_ptr<HostPoseEvaluator> evaluator,
                    OpenMM::ThreadPool* threads)
        : CalcGridBodyForceKernel(platform), evaluator(std::move(evaluator)), threads(threads) {}

    void setModel(std::shared_ptr<const ForceModel> newModel) override;
    double execute(OpenMM::ContextImpl& context, const EvaluationRequest& request) override;
    EnergyBreakdown getBreakdown() override { return breakdown; }

private:
    void fitBodies(const std::vector<Vec3>& positions);
    void distributeWrench(size_t index, const PosedBody& body, std::vector<Vec3>& forces) const;

    std::unique_ptr<HostPoseEvaluator> evaluator;
    OpenMM::ThreadPool* threads;
    std::shared_ptr<const ForceModel> model;
    std::vector<BodyFit> fits;
    std::vector<BodyPose> poses;
    EnergyBreakdown breakdown;
};

class HostPoseKernel : public EvaluatePosesKernel {
public:
    HostPoseKernel(const OpenMM::Platform& platform, std::unique_ptr<HostPoseEvaluator> evaluator)
        : EvaluatePosesKernel(platform), evaluator(std::move(evaluator)) {}

    void setModel(std::shared_ptr<const EnergyModel> newModel) override;
    std::vector<BodyLoad> execute(OpenMM::ContextImpl& context, std::span<const BodyPose> poses,
                                  const std::map<std::string, double>& parameters) override;

private:
    std::unique_ptr<HostPoseEvaluator> evaluator;
    std::shared_ptr<const EnergyModel> model;
};

} // namespace GridBodyPlugin
