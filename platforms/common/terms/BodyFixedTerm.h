#pragma once

#include "device/DeviceSites.h"

namespace GridBodyPlugin {

/** The sites of each body in the fixed potentials: bodyFixed.cc. */
class BodyFixedTerm {
public:
    explicit BodyFixedTerm(const Device& device) : device(device) {}

    /** @param energyKeys  receives the key of each work unit */
    void setModel(const EnergyModel& model, const FixedTerms& terms, const DeviceSites& sites,
                  std::vector<int>& energyKeys);
    void createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables);
    bool hasWork() const { return separateUnits.end > 0; }
    /** @param byKey  whether to keep keys separate, at the cost of more samples */
    void launch(bool includeEnergy, bool byKey);

private:
    struct UnitRange {
        int first = 0, end = 0;
    };

    const Device& device;
    UnitRange separateUnits, mergedUnits;
    int firstEnergy = 0;
    OpenMM::ComputeArray units;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
