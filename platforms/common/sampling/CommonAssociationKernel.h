#pragma once

#include "device/DevicePotentials.h"
#include "device/DeviceSites.h"
#include "gridbody/internal/sampling/AssociationKernel.h"
#include "terms/FarFieldTerm.h"

namespace GridBodyPlugin {

/** Advances walkers with one block each: association.cc and pairWrench.cc. */
class CommonAssociationKernel : public AdvanceWalkersKernel {
public:
    CommonAssociationKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context,
                            const Compiler& compiler)
        : AdvanceWalkersKernel(platform), device(context, compiler) {}

    void initialize(std::shared_ptr<const AssociationPlan> plan) override;
    int getBatchSize() const override;
    void execute(std::span<Walker> hostWalkers, int seed) override;

private:
    /** Returns the number of work units. */
    int uploadTerms(const AssociationPlan& plan);
    void uploadTables(const AssociationPlan& plan);

    Device device;
    DeviceSites sites{device};
    DevicePotentials potentials{device};
    DeviceFarFields farFields{device};
    OpenMM::ComputeArray units, weights, rules, contacts, probes, squaredDistances, walkers, counter;
    std::vector<Walker> downloadedWalkers;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
