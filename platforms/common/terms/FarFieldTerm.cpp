#include "FarFieldTerm.h"
#include "device/DeviceSites.h"
#include <ranges>

namespace GridBodyPlugin {

void DeviceFarFields::upload(const EnergyModel& model) {
    // A kernel compares this float with squared distances, so it stands in for an infinite cutoff.
    constexpr double MaxCutoff = 1e15;
    key = model.farFieldKey;
    Records typeRecords(device, "FarFieldType");
    Records siteRecords(device, "real4");
    std::map<SiteSet, int> firstSites;
    int siteCount = 0;
    for (const EnergyModel::Type& type : model.types | std::views::take(key < 0 ? 0 : model.types.size())) {
        const SiteSet& farSites = type.farSites;
        const auto [entry, isNew] = firstSites.emplace(farSites, siteCount);
        for (int i = 0; isNew && i < farSites.getNumSites(); i++, siteCount++)
            siteRecords.addVector(toEigen(farSites.getPositions()[i]), farSites.getWeights()[i]);
        const FarFieldFunction function = model.getFarFieldFunction(type, type);
        typeRecords
            .addVector({function.coulombConstant, function.screening, std::min(function.cutoff, MaxCutoff)},
                       farSites.getRadius())
            .addInt4(entry->second, farSites.getNumSites())
            .addInt4(0);
    }
    typeRecords.upload(types, "far fields");
    siteRecords.upload(sites, "sites of far fields");
}

void FarFieldTerm::setModel(const EnergyModel& model, std::vector<int>& energyKeys) {
    // In a small system, several units share the partners of each body, to fill the device.
    constexpr int MaxUnitsPerBody = 16;
    const int bodyCount = model.farFieldCutoff > 0 ? model.getNumBodies() : 0;
    unitsPerBody =
        std::clamp(4 * device.cc.getNumThreadBlocks() / std::max(bodyCount, 1), 1, MaxUnitsPerBody);
    unitCount = bodyCount * unitsPerBody;
    firstEnergy = getIntSize(energyKeys);
    energyKeys.resize(energyKeys.size() + unitCount, model.farFieldKey);
}

void FarFieldTerm::createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables) {
    if (!hasWork())
        return;
    kernel = program.createKernel("computeFarFields");
    bindSharedTables(kernel.bind("FarFieldWork", unitCount, unitsPerBody, firstEnergy));
}

void FarFieldTerm::launch(bool includeEnergy, int firstHead) {
    if (hasWork())
        DeviceSites::launchWorkUnits(kernel.bind("FarFieldLaunch", int{includeEnergy}, firstHead), unitCount);
}

} // namespace GridBodyPlugin
