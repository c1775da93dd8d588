#pragma once

#include "HostPoseEvaluator.h"

namespace GridBodyPlugin {

/** The definition of the energy: double precision, all pairs, and culling by bounding sphere only. */
class ReferencePoseEvaluator : public HostPoseEvaluator {
public:
    void setModel(std::shared_ptr<const EnergyModel> newModel) override { model = std::move(newModel); }

private:
    void addTerms(ForceAccumulator& accumulator, const EvaluationRequest& request) const override;

    std::shared_ptr<const EnergyModel> model;
};

} // namespace GridBodyPlugin
