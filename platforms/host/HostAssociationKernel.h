#pragma once

#include "HostPoseEvaluator.h"
#include "gridbody/internal/Parallel.h"
#include "gridbody/internal/sampling/AssociationKernel.h"

namespace GridBodyPlugin {

/** Advances walkers in double precision, with the forces of the platform's pose evaluator. */
class HostAssociationKernel : public AdvanceWalkersKernel {
public:
    /** @param threads  null to use the calling thread */
    HostAssociationKernel(const OpenMM::Platform& platform, std::unique_ptr<HostPoseEvaluator> evaluator,
                          OpenMM::ThreadPool* threads)
        : AdvanceWalkersKernel(platform), evaluator(std::move(evaluator)), threads(threads) {}

    void initialize(std::shared_ptr<const AssociationPlan> newPlan) override;
    int getBatchSize() const override { return 128; }
    void execute(std::span<Walker> walkers, int seed) override;

private:
    std::unique_ptr<HostPoseEvaluator> evaluator;
    OpenMM::ThreadPool* threads;
    std::shared_ptr<const AssociationPlan> plan;
};

} // namespace GridBodyPlugin
