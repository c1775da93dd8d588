#pragma once

#include "device/DevicePotentials.h"
#include "search/NeighborList.h"
#include "terms/BodyBodyTerm.h"
#include "terms/BodyFixedTerm.h"
#include "terms/DeviceEnergies.h"
#include "terms/FarFieldTerm.h"
#include "terms/ParticleTerm.h"

namespace GridBodyPlugin {

/**
 * The pose evaluator on CUDA and OpenCL. Poses, wrenches and energies stay on the device.
 *
 * A driver calls prepare(), launches a kernel of its own that calls publishPose() for each body, calls
 * evaluate(), and reads the wrenches. The number of launches does not depend on the number of bodies.
 */
class DevicePoseEvaluator {
public:
    /** @param canOverlapTerms  whether atomic sums from two queues are defined, which only CUDA guarantees */
    DevicePoseEvaluator(OpenMM::ComputeContext& context, Compiler compiler, bool canOverlapTerms);

    void setModel(std::shared_ptr<const EnergyModel> newModel);
    /** Follow the Context's particle order and box, and the global parameters. */
    void prepare(const std::map<std::string, double>& parameters);
    /** Bind every struct and buffer of the evaluator that a kernel takes. Repeat it after setModel(). */
    void bindTables(DeviceKernel& kernel);
    /** Call before each launch that publishes poses. Returns that launch's `firstHead`. */
    int startPoses() { return neighborList.swapHeads(); }

    /** @param particlePositions  by slot, or in the order of the sorted probes for ParticleOutput::ByProbe */
    void evaluate(const EvaluationRequest& request, ParticleOutput output,
                  OpenMM::ArrayInterface& particlePositions);
    std::vector<BodyLoad> downloadLoads() const;
    /** Wait for the device, adapt the search to the system, and throw if an overflow was recorded. */
    void synchronize();

    ParticleTerm& getParticleTerm() { return particleTerm; }
    DeviceEnergies& getEnergies() { return energies; }

private:
    /** Returns whether some body has a potential under each key. */
    std::vector<bool> uploadTypes();
    void uploadSites(const DeviceSites::TermLists& pairTerms, const FixedTerms& fixedTerms);
    void createKernels();
    void launchSiteTerms(const EvaluationRequest& request);

    Device device;
    bool canOverlapTerms;
    std::shared_ptr<const EnergyModel> model;
    DeviceSites sites{device};
    DevicePotentials bodyPotentials{device}, fields{device};
    DeviceFarFields farFields{device};
    NeighborList neighborList{device};
    BodyBodyTerm bodyBodyTerm{device};
    BodyFixedTerm bodyFixedTerm{device};
    FarFieldTerm farFieldTerm{device};
    ParticleTerm particleTerm{device};
    DeviceEnergies energies{device};
    bool hasKernels = false;
    /** Whether the kernels visit further periodic images of grids. */
    bool hasImageKernels = false;
    OpenMM::ComputeArray bodyTypes, keyTable, exclusions, poses, centers, wrenches, status;
    OpenMM::ComputeQueue sideQueue;
    OpenMM::ComputeEvent sideEvent;
};

/** The evaluators of the GridBodyForces in one Context. */
using EvaluatorList = std::vector<DevicePoseEvaluator*>;

} // namespace GridBodyPlugin
