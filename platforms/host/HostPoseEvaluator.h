#pragma once

#include "ForceAccumulator.h"

namespace GridBodyPlugin {

/** The pose evaluator of the Reference or the CPU platform. */
class HostPoseEvaluator {
public:
    virtual ~HostPoseEvaluator() = default;

    virtual void setModel(std::shared_ptr<const EnergyModel> model) = 0;

    /** Fill an accumulator with the wrenches and energies of its poses. Throws if a particle overflows. */
    void evaluate(ForceAccumulator& accumulator, const EvaluationRequest& request) const {
        addTerms(accumulator, request);
        accumulator.finishSums();
    }

    /** Add the wrenches of a model of only two bodies. Several threads may call it at once. */
    virtual void addPairTerms(ForceAccumulator& accumulator) const {
        addTerms(accumulator, {.particleTerms = false});
    }

private:
    virtual void addTerms(ForceAccumulator& accumulator, const EvaluationRequest& request) const = 0;
};

} // namespace GridBodyPlugin
