#pragma once

#include "device/Records.h"
#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** The far sites of each type on the device: `FarFields` in farField.cc. */
class DeviceFarFields {
public:
    explicit DeviceFarFields(const Device& device) : device(device) {}

    void upload(const EnergyModel& model);
    void bindTables(DeviceKernel& target) { target.bind("FarFields", key, types, sites); }

private:
    const Device& device;
    int key = -1;
    OpenMM::ComputeArray types, sites;
};

/** The far fields of bodies at the far sites of the others: farFieldPairs.cc. */
class FarFieldTerm {
public:
    explicit FarFieldTerm(const Device& device) : device(device) {}

    /** @param energyKeys  receives the key of each work unit */
    void setModel(const EnergyModel& model, std::vector<int>& energyKeys);
    void createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables);
    bool hasWork() const { return unitCount > 0; }
    void launch(bool includeEnergy, int firstHead);

private:
    const Device& device;
    int unitCount = 0, unitsPerBody = 1, firstEnergy = 0;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
