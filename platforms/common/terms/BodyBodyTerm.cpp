#include "BodyBodyTerm.h"
#include "SearchPlan.h"

namespace GridBodyPlugin {

DeviceSites::TermLists BodyBodyTerm::listTerms(const EnergyModel& model,
                                               const std::vector<bool>& keyHasBodyPotential) {
    DeviceSites::TermLists terms(model.types.size());
    for (int type = 0; type < getIntSize(model.types); type++)
        for (const auto& [key, sites] : model.types[type].sites)
            if (std::max(model.bodyCutoff, model.selfCutoff) > 0 && keyHasBodyPotential[key] &&
                model.types[type].numBodies > 0)
                terms[type].push_back({sites, key, type});
    return terms;
}

void BodyBodyTerm::setModel(const EnergyModel& model, const DeviceSites::TermLists& terms,
                            const DeviceSites& sites, std::vector<int>& energyKeys) {
    // The last body of a replica may have no partner, which for replicas of a pair is half of the units.
    const bool skipsLastBody = SearchPlan(model).onlyLaterBodiesAct && !model.periodic;
    std::vector<OpenMM::mm_int4> list;
    for (int body = 0; body < model.getNumBodies(); body++)
        if (!skipsLastBody || (body + 1) % model.bodiesPerReplica != 0)
            sites.appendWorkUnits(body, terms[model.bodyTypes[body]], list);

    // The keys with the longest range have the slowest units. They start first, and fast ones fill the tail.
    std::vector<double> maxRadii(model.keys.size());
    for (const EnergyModel::Type& type : model.types)
        for (const auto& [key, potential] : type.potentials)
            maxRadii[key] = std::max(maxRadii[key], potential.radius);
    std::ranges::sort(list, {}, [&](const OpenMM::mm_int4& unit) {
        return std::tuple(-maxRadii[unit.z], unit.x, unit.z, unit.y);
    });

    unitCount = getIntSize(list);
    std::ranges::transform(list, std::back_inserter(energyKeys), &OpenMM::mm_int4::z);
    device.upload(units, list, "work units");
}

void BodyBodyTerm::createKernel(const DeviceProgram& program, const KernelBinder& bindSharedTables) {
    kernel = program.createKernel("computeBodyBody");
    bindSharedTables(kernel.bind("BodyBodyWork", unitCount, units));
}

void BodyBodyTerm::launch(bool includeEnergy, int neighborCapacity) {
    if (hasWork())
        DeviceSites::launchWorkUnits(kernel.bind("BodyBodyLaunch", int{includeEnergy}, neighborCapacity),
                                     unitCount);
}

} // namespace GridBodyPlugin
