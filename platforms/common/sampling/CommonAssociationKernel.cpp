#include "CommonAssociationKernel.h"
#include "openmm/common/ContextSelector.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

/** The blocks per multiprocessor, which limit the kernel's registers. */
constexpr int WalkerBlockCount = 16;
/** The blocks per multiprocessor that OpenMM's getNumThreadBlocks() assumes. */
constexpr int DefaultBlockCount = 6;
/** With several walkers for each block, few blocks are idle at the end of a launch. */
constexpr int WalkersPerBlock = 4;
/** With few walkers, those that stop early wait for the others, so launches are shorter. */
constexpr int StepsPerShortCall = 16;

int countWalkerBlocks(const Device& device) {
    return device.cc.getNumThreadBlocks() * WalkerBlockCount / DefaultBlockCount;
}

} // namespace

int CommonAssociationKernel::uploadTerms(const AssociationPlan& plan) {
    std::map<SiteSet, int> useCounts;
    std::vector<std::pair<Grid, int>> grids;
    for (const PairTerm& term : plan.terms) {
        // The walkers fill the device, so the clusters are as large as possible.
        useCounts[term.sites] = INT_MAX;
        grids.emplace_back(term.potential.grid, plan.model->getStencilWidthOfKey(term.key));
    }
    sites.update(useCounts);
    potentials.uploadBodyPotentials(grids);
    farFields.upload(*plan.model);

    std::vector<OpenMM::mm_int4> list;
    Records weightRecords(device, "real");
    for (int index = 0; index < getIntSize(plan.terms); index++) {
        const PairTerm& term = plan.terms[index];
        const size_t first = list.size();
        sites.appendWorkUnits(term.owner, {{term.sites, term.key, index}}, list);
        for (size_t unit = first; unit < list.size(); unit++)
            weightRecords.addNumber(term.weight / plan.kT);
    }
    weightRecords.addNumber(plan.farFieldWeight / plan.kT).upload(weights, "weights of work units");
    device.upload(units, list, "work units");
    return getIntSize(list);
}

void CommonAssociationKernel::uploadTables(const AssociationPlan& plan) {
    Records ruleRecords(device, "PairRules");
    const PairMobility& mobility = plan.mobility;
    for (const PairMobility::Body& body : mobility.bodies)
        ruleRecords.addAffine(body.rotation)
            .addAffine(body.coupling)
            .addAffine(body.translation)
            .addVector(body.center);
    Records probeRecords(device, "real4");
    std::vector<float> nodes;
    int probeCount = 0;
    for (const GapField& field : plan.gapFields) {
        ruleRecords.addNumber(field.margin).addNumber(field.halfWidth).addNumber(field.nodesPerNm);
        ruleRecords.addInteger(probeCount).addInteger(getIntSize(field.probes)).addInteger(getIntSize(nodes));
        for (const Eigen::Vector3f& probe : field.probes)
            probeRecords.addVector(probe.cast<double>());
        probeCount += getIntSize(field.probes);
        nodes.insert(nodes.end(), field.squaredDistances.begin(), field.squaredDistances.end());
    }
    const AssociationPlan::StepRule& rule = plan.stepRule;
    for (const double value : {mobility.couplingStrength, mobility.contactDistance, mobility.squaredRadii,
                               mobility.getMeanTranslation(), rule.gapFactor, rule.minGap,
                               rule.minReactionGap, rule.sphereFactor, rule.sphereRadius, rule.driftEnergy,
                               rule.gapCutoff, plan.levels[0], plan.escapeRadius, plan.model->bodyCutoff})
        ruleRecords.addNumber(value);
    ruleRecords.addInteger(getIntSize(plan.contacts))
        .addInteger(plan.minContactCount)
        .upload(rules, "step rules");
    probeRecords.upload(probes, "probes of gaps");
    device.upload(squaredDistances, nodes, "distances of gaps");

    Records contactRecords(device, "real4");
    for (const auto& [first, second] : plan.contacts)
        contactRecords.addVector(first).addVector(second);
    contactRecords.upload(contacts, "contacts");
}

void CommonAssociationKernel::initialize(std::shared_ptr<const AssociationPlan> plan) {
    const OpenMM::ContextSelector selector(device.cc);
    const int unitCount = uploadTerms(*plan);
    uploadTables(*plan);
    uploadDefault<Walker>(device, walkers, "Walker");
    device.allocate(counter, 1, sizeof(int), "walker counter");
    // The interactions of the model are the defaults, which are cubic.
    const Defines defines{{"HAS_CUBIC", "1"},
                          {"HAS_LINEAR", "0"},
                          {"TILE_BATCH", "1"},
                          {"PACKED", potentials.isPacked() ? "true" : "false"},
                          {"WALKER_BLOCKS", formatMessage(WalkerBlockCount)}};
    kernel = device
                 .compile({"lanes", "geometry", "noise", "sampling", "sites", "farField", "pairWrench",
                           "association"},
                          defines)
                 .createKernel("advanceWalkers");
    kernel.bind("PairTables", rules, contacts, probes, squaredDistances)
        .bind("PairTerms", unitCount, plan->farSiteOwner, units, weights);
    sites.bindTables(kernel);
    potentials.bindTables(kernel, "BodyPotentials");
    farFields.bindTables(kernel);
}

int CommonAssociationKernel::getBatchSize() const {
    return WalkersPerBlock * countWalkerBlocks(device);
}

void CommonAssociationKernel::execute(std::span<Walker> hostWalkers, int seed) {
    const OpenMM::ContextSelector selector(device.cc);
    const int count = getIntSize(hostWalkers);
    // A download is always of the whole array, so its size follows the number of walkers.
    if (walkers.getSize() < hostWalkers.size() || walkers.getSize() > 4 * hostWalkers.size() + 1024)
        device.allocate(walkers, hostWalkers.size() * 3 / 2, sizeof(Walker), "walkers");
    walkers.uploadSubArray(hostWalkers.data(), 0, count);
    device.cc.clearBuffer(counter);
    const int stepLimit = count > 2 * countWalkerBlocks(device) ? StepsPerCall : StepsPerShortCall;
    kernel.bind("WalkerQueue", count, seed, stepLimit, walkers, counter)
        .launch(std::min(count, 2 * countWalkerBlocks(device)) * Lanes, Lanes);
    downloadedWalkers.resize(walkers.getSize());
    walkers.download(downloadedWalkers.data());
    std::copy_n(downloadedWalkers.begin(), count, hostWalkers.begin());
}

} // namespace GridBodyPlugin
