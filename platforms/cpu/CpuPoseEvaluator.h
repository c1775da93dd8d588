#pragma once

#include "CpuGrids.h"
#include "FixedTerms.h"
#include "HostPoseEvaluator.h"
#include "SearchPlan.h"
#include "gridbody/internal/Parallel.h"

namespace GridBodyPlugin {

/** An EnergyModel, with each grid in the form that the vector kernels read. */
struct CpuModel {
    /** @param previous  a model whose grids need not be prepared again */
    CpuModel(std::shared_ptr<const EnergyModel> forceModel, const CpuModel* previous);

    std::shared_ptr<const EnergyModel> force;
    FixedTerms terms;
    SearchPlan search;
    std::map<SiteSet, std::shared_ptr<const CpuSites>> siteSets;
    /** The prepared potentials, by grid, stencil width and boundary conditions. */
    std::map<std::tuple<Grid, int, std::array<Boundary, 3>>, std::shared_ptr<const CpuPotential>> potentials;
    /** The potential of each type and key, or null. */
    std::vector<std::vector<const CpuPotential*>> potentialsOfTypes;
    /** The potential of each element of `terms.fields`. */
    std::vector<const CpuPotential*> potentialsOfFields;
    /** The estimated cost of one body's densities, in microseconds. */
    double bodyCost = 0;
};

/**
 * The pose evaluator of the CPU platform: the GPU's tiles and culling, in single-precision vectors, on
 * OpenMM's threads. Sums are in double precision and in a fixed order, independent of the number of threads.
 */
class CpuPoseEvaluator : public HostPoseEvaluator {
public:
    explicit CpuPoseEvaluator(OpenMM::ThreadPool& threads) : threads(threads) {}

    void setModel(std::shared_ptr<const EnergyModel> newModel) override {
        model = std::make_unique<const CpuModel>(std::move(newModel), model.get());
    }
    void addPairTerms(ForceAccumulator& accumulator) const override;

private:
    void addTerms(ForceAccumulator& accumulator, const EvaluationRequest& request) const override;

    OpenMM::ThreadPool& threads;
    const VectorKernels& kernels = selectVectorKernels();
    std::unique_ptr<const CpuModel> model;
};

} // namespace GridBodyPlugin
