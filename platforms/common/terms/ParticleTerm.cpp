#include "ParticleTerm.h"
#include "openmm/common/ExpressionUtilities.h"
#include "search/DeviceBins.h"

namespace GridBodyPlugin {

void ParticleTerm::uploadFieldLists(const EnergyModel& model, std::vector<bool>& keyHasPotential) {
    std::vector<std::pair<int, int>> fieldsOfKeys;
    for (int index = 0; index < getIntSize(model.fixedPotentials); index++)
        if (const EnergyModel::Fixed& fixed = model.fixedPotentials[index]; fixed.actsOnParticles()) {
            fieldsOfKeys.emplace_back(fixed.key, index);
            keyHasPotential[fixed.key] = true;
        }
    std::ranges::sort(fieldsOfKeys);
    device.upload(fieldLists, packRows(getIntSize(model.keys), fieldsOfKeys), "lists of fixed potentials");
}

void ParticleTerm::setModel(const EnergyModel& model, std::vector<bool> keyHasPotential,
                            std::vector<int>& energyKeys) {
    uploadFieldLists(model, keyHasPotential);
    if (model.farFieldKey >= 0)
        keyHasPotential[model.farFieldKey] = true;
    samplesBodies = model.particleCutoff > 0;
    firstEnergy = getIntSize(energyKeys);
    entries.clear();
    rankCount = 0;
    std::vector<int> ranks(device.cc.getNumAtoms());
    std::vector<std::pair<int, int>> excluded;
    std::vector<int> groups;
    Records setRecords(device, "Set");
    Records parameterRecords(device, "real");
    int parameterCount = 0;
    int bucketCount = 0;
    // Replicas matter only for bodies. Without those, all particles are sorted together.
    const int numReplicas = model.particleCutoff > 0 ? model.numReplicas : 1;
    const auto& pairs = model.particleExclusions;
    for (int index = 0; index < getIntSize(model.particleSets); index++) {
        const EnergyModel::Set& set = model.particleSets[index];
        const int count = keyHasPotential[set.key] ? getIntSize(set.definition.particles) : 0;
        int bits = 0;
        while (bits < DeviceBins::SortBits && (2 << (3 * bits)) < count / numReplicas)
            bits++;
        setRecords.addInt4(set.key, set.expression ? index : -1, parameterCount - getProbeCount(), count)
            .addInteger(bucketCount)
            .addInteger(3 * (DeviceBins::SortBits - bits));
        bucketCount += numReplicas << (3 * bits);
        for (const auto& [name, values] : set.definition.parameters)
            for (int i = 0; i < count; i++, parameterCount++)
                parameterRecords.addNumber(values[i]);

        for (int i = 0; i < count; i++) {
            const int particle = set.definition.particles[i];
            for (auto pair = std::ranges::lower_bound(pairs, std::pair(particle, 0));
                 pair != pairs.end() && pair->first == particle; ++pair)
                excluded.emplace_back(getProbeCount(), pair->second);
            entries.push_back({particle, ranks[particle]++, set.definition.weights[i]});
            rankCount = std::max(rankCount, ranks[particle]);
        }
        groups.resize((getProbeCount() + Lanes - 1) / Lanes, index);
        entries.resize(groups.size() * Lanes, {-1, 0, 0});
        energyKeys.resize(firstEnergy + entries.size(), set.key);
    }
    std::vector<int> probeReplicas(numReplicas > 1 ? getProbeCount() : 0);
    for (int id = 0; id < getIntSize(probeReplicas); id++)
        probeReplicas[id] = std::max(entries[id].particle, 0) / model.particlesPerReplica;
    device.upload(replicas, probeReplicas, "replicas of particles");
    device.upload(exclusions, packRows(getProbeCount(), excluded), "particle exclusions");
    device.upload(groupSets, groups, "groups of particles");
    setRecords.upload(sets, "particle sets");
    parameterRecords.upload(parameters, "parameters of particles");
    updateSlots();
    sorter.configure(getProbeCount(), probes.getElementSize(), bucketCount);
}

void ParticleTerm::updateSlots() {
    const std::vector<int> slots = device.findSlots();
    Records records(device, "Probe");
    for (int id = 0; id < getProbeCount(); id++) {
        const Entry& entry = entries[id];
        records.addNumber(entry.weight).addInteger(entry.particle < 0 ? -1 : slots[entry.particle]);
        records.addInteger(entry.rank).addInteger(id);
    }
    records.upload(probes, "particles");
    device.allocateZeros(
        forces, std::max(entries.size(), static_cast<size_t>(rankCount) * device.cc.getPaddedNumAtoms()),
        4 * device.getRealSize(), "forces on particles");
    sorter.invalidateOrder();
}

void ParticleTerm::createKernels(const DeviceProgram& program, const KernelBinder& bindSharedTables) {
    const auto bindProbes = [&](DeviceKernel& target, OpenMM::ComputeArray& array) {
        bindSharedTables(target.bind("Probes", getProbeCount(), array, groupSets, sets, replicas));
    };
    sorter.createKernels(program, [&](DeviceKernel& target) { bindProbes(target, probes); });
    kernel = program.createKernel("computeParticles");
    kernel.bind("ParticleWork", firstEnergy, parameters, fieldLists, forces)
        .bind("ProbeExclusions", exclusions);
    bindProbes(kernel, sorter.isEnabled() ? sorter.sortedProbes : probes);
    device.bindForceBuffer(kernel);
}

void ParticleTerm::bindForces(DeviceKernel& target) {
    target.bind("ParticleForces", device.cc.getPaddedNumAtoms(), rankCount, forces);
}

void ParticleTerm::launch(const EvaluationRequest& request, ParticleOutput output, int firstHead,
                          OpenMM::ArrayInterface& positions) {
    if (entries.empty())
        return;
    if (output != ParticleOutput::ByProbe)
        sorter.sortIfDue();
    kernel.bind("ParticleLaunch", int{request.includeEnergy},
                int{request.overflowPolicy == OverflowPolicy::Report}, output, firstHead, positions);
    kernel.launch(getProbeCount(), samplesBodies ? Lanes : 4 * Lanes);
}

std::string ParticleTerm::generateExpressionCases(const EnergyModel& model) const {
    std::string code;
    for (int index = 0; index < getIntSize(model.particleSets); index++) {
        const EnergyModel::Set& set = model.particleSets[index];
        if (!set.expression)
            continue;
        // Only positions in arrays go into the code, and none of the user's names.
        std::map<std::string, std::string> variables{{ParticleExpression::Value, "value"}};
        int position = getIntSize(model.keys);
        for (const auto& [name, value] : model.globalDefaults)
            variables.emplace(name, formatMessage("function.globals[", position++, "]"));
        position = 0;
        for (const auto& [name, values] : set.definition.parameters)
            variables.emplace(name, formatMessage("function.own[", position++, " * function.stride]"));
        std::map<std::string, Lepton::ParsedExpression> results{{"energy = ", set.expression->energy},
                                                                {"slope = ", set.expression->slope}};
        for (int i = 0; i < getIntSize(set.expression->derivatives); i++)
            results.emplace(formatMessage("derivatives[", i, "] = "), set.expression->derivatives[i]);
        code += formatMessage(
            "case ", index, ": {\n",
            device.cc.getExpressionUtilities().createExpressions(results, variables, {}, {}, "term"),
            "break;\n}\n");
    }
    return code;
}

} // namespace GridBodyPlugin
