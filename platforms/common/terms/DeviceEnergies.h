#pragma once

#include "device/Device.h"
#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/**
 * The energy of each work unit and probe, before the scale of its key, and the sums of them: the total, its
 * derivatives by global parameters, and its parts by key.
 */
class DeviceEnergies {
public:
    explicit DeviceEnergies(const Device& device) : device(device) {}

    /** @param energyKeys  the last `newProbeCount` belong to probes, which also have derivatives */
    void setModel(std::shared_ptr<const EnergyModel> newModel, std::vector<int> energyKeys,
                  int newProbeCount);
    void createKernel(const DeviceProgram& program);
    void bindTables(DeviceKernel& target) { target.bind("EnergyOutput", globals, values); }
    /** Upload the global parameters if they have changed. */
    void updateGlobals(const std::map<std::string, double>& parameters);
    void clearValues() { device.cc.clearBuffer(values); }
    /** Add the derivatives, and optionally the energy, to OpenMM's buffers. */
    void addToContext(bool includeEnergy);
    std::vector<double> downloadByKey() const;

private:
    const Device& device;
    std::shared_ptr<const EnergyModel> model;
    std::vector<int> keys;
    int probeCount = 0;
    std::vector<double> latestGlobals;
    OpenMM::ComputeArray values, keyArray;
    /** The scale of each key; the global parameters; and for each derivative, which keys it scales. */
    OpenMM::ComputeArray globals;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
