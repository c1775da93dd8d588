#include "BodyFixedTerm.h"

namespace GridBodyPlugin {

void BodyFixedTerm::setModel(const EnergyModel& model, const FixedTerms& terms, const DeviceSites& sites,
                             std::vector<int>& energyKeys) {
    std::vector<OpenMM::mm_int4> list;
    const auto appendUnits = [&](const DeviceSites::TermLists& termLists) {
        const int first = getIntSize(list);
        for (int body = 0; body < model.getNumBodies(); body++)
            sites.appendWorkUnits(body, termLists[model.bodyTypes[body]], list);
        return UnitRange{first, getIntSize(list)};
    };
    separateUnits = appendUnits(terms.separate);
    mergedUnits = terms.merged.empty() ? separateUnits : appendUnits(terms.merged);
    firstEnergy = getIntSize(energyKeys);
    std::ranges::transform(list, std::back_inserter(energyKeys), &OpenMM::mm_int4::z);
    device.upload(units, list, "work units");
}

void BodyFixedTerm::createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables) {
    kernel = program.createKernel("computeBodyFixed");
    bindSharedTables(kernel.bind("BodyFixedWork", firstEnergy, units));
}

void BodyFixedTerm::launch(bool includeEnergy, bool byKey) {
    const auto [first, end] = byKey ? separateUnits : mergedUnits;
    if (hasWork())
        DeviceSites::launchWorkUnits(kernel.bind("BodyFixedLaunch", int{includeEnergy}, first, end),
                                     end - first);
}

} // namespace GridBodyPlugin
