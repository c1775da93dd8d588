#include "DeviceEnergies.h"

namespace GridBodyPlugin {

void DeviceEnergies::setModel(std::shared_ptr<const EnergyModel> newModel, std::vector<int> energyKeys,
                              int newProbeCount) {
    model = std::move(newModel);
    keys = std::move(energyKeys);
    probeCount = newProbeCount;
    device.upload(keyArray, keys, "keys of energies");
    device.allocate(values, keys.size() + model->derivativeNames.size() * probeCount, device.getRealSize(),
                    "energies");
    latestGlobals.clear();
    updateGlobals(model->globalDefaults);
}

void DeviceEnergies::createKernel(const DeviceProgram& program) {
    kernel = program.createKernel("sumEnergies");
    kernel.bind("EnergyTable", getIntSize(keys), values, keyArray, globals);
}

void DeviceEnergies::updateGlobals(const std::map<std::string, double>& parameters) {
    if (model->globalDefaults.empty() && !latestGlobals.empty())
        return;
    std::vector<double> current = model->computeKeyScales(parameters);
    for (const auto& [name, value] : model->globalDefaults)
        current.push_back(parameters.at(name));
    for (const std::string& name : model->derivativeNames)
        for (const Interaction& interaction : model->interactions)
            current.push_back(interaction.scaleParameter == name ? 1 : 0);
    current.resize(std::max<size_t>(current.size(), 1));
    if (current == latestGlobals)
        return;
    latestGlobals = current;
    device.allocate(globals, current.size(), device.getRealSize(), "global parameters");
    globals.upload(current, true);
}

void DeviceEnergies::addToContext(bool includeEnergy) {
    OpenMM::ComputeContext& cc = device.cc;
    // OpenMM guarantees no more slots in its buffers than this.
    const int threads = cc.getNumThreadBlocks() * OpenMM::ComputeContext::ThreadBlockSize;
    if (includeEnergy) {
        kernel.bind("EnergySum", 0, 0, 0, 1, 0, cc.getEnergyBuffer());
        kernel.launch(threads);
    }
    const std::vector<std::string>& all = cc.getEnergyParamDerivNames();
    for (int i = 0; i < getIntSize(model->derivativeNames); i++) {
        const auto column = std::ranges::find(all, model->derivativeNames[i]) - all.begin();
        kernel.bind("EnergySum", (i + 1) * getIntSize(model->keys) + getIntSize(model->globalDefaults),
                    getIntSize(keys) + i * probeCount, probeCount, getIntSize(all), static_cast<int>(column),
                    cc.getEnergyParamDerivBuffer());
        kernel.launch(threads);
    }
}

std::vector<double> DeviceEnergies::downloadByKey() const {
    std::vector<double> energies;
    values.download(energies, true);
    std::vector<double> byKey(model->keys.size());
    for (size_t i = 0; i < keys.size(); i++)
        byKey[keys[i]] += latestGlobals[keys[i]] * energies[i];
    return byKey;
}

} // namespace GridBodyPlugin
