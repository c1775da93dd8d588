#pragma once

#include "device/DeviceSites.h"

namespace GridBodyPlugin {

/** The sites of each body in the potentials of the others: bodyBody.cc. */
class BodyBodyTerm {
public:
    explicit BodyBodyTerm(const Device& device) : device(device) {}

    /** List the site sets of each type that can sample a body's potential. A term's field is the type. */
    static DeviceSites::TermLists listTerms(const EnergyModel& model,
                                            const std::vector<bool>& keyHasBodyPotential);

    /** @param energyKeys  receives the key of each work unit; these must be its first entries */
    void setModel(const EnergyModel& model, const DeviceSites::TermLists& terms, const DeviceSites& sites,
                  std::vector<int>& energyKeys);
    void createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables);
    bool hasWork() const { return unitCount > 0; }
    void launch(bool includeEnergy, int neighborCapacity);

private:
    const Device& device;
    int unitCount = 0;
    OpenMM::ComputeArray units;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
