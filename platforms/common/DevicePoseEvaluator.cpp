#include "DevicePoseEvaluator.h"
#include <climits>
#include <ranges>

namespace GridBodyPlugin {

namespace {

/** With fewer probes, the particle term is too short to gain from running beside the others. */
constexpr int MinProbesToOverlap = 10000;

/** As in bins.cc. */
struct EvaluatorStatus {
    bool operator==(const EvaluatorStatus&) const = default;

    int overflowBody = INT_MAX, overflowProbe = INT_MAX;
    std::array<int, LongListClassCount> longListCounts{};
};

int getPairRuleFlag(GridBodyForce::PairRule rule) {
    if (rule == GridBodyForce::Sum)
        return 0;
    return rule == GridBodyForce::OneWay ? KeyIsOneWay : KeyIsSymmetric;
}

} // namespace

DevicePoseEvaluator::DevicePoseEvaluator(OpenMM::ComputeContext& context, Compiler compiler,
                                         bool canOverlapTerms)
    : device(context, std::move(compiler)), canOverlapTerms(canOverlapTerms) {}

void DevicePoseEvaluator::setModel(std::shared_ptr<const EnergyModel> newModel) {
    model = std::move(newModel);
    // They are created in prepare(), because OpenMM's buffers do not exist until the integrator is set up.
    hasKernels = false;

    const std::vector<bool> keyHasBodyPotential = uploadTypes();
    const DeviceSites::TermLists pairTerms = BodyBodyTerm::listTerms(*model, keyHasBodyPotential);
    const FixedTerms fixedTerms(*model);
    uploadSites(pairTerms, fixedTerms);
    fields.uploadFields(fixedTerms.fields);
    farFields.upload(*model);
    device.upload(exclusions, packRows(model->getNumBodies(), model->bodyExclusions), "body exclusions");

    std::vector<int> energyKeys;
    bodyBodyTerm.setModel(*model, pairTerms, sites, energyKeys);
    bodyFixedTerm.setModel(*model, fixedTerms, sites, energyKeys);
    farFieldTerm.setModel(*model, energyKeys);
    particleTerm.setModel(*model, keyHasBodyPotential, energyKeys);
    energies.setModel(model, std::move(energyKeys), particleTerm.getProbeCount());
    neighborList.setModel(model, bodyBodyTerm.hasWork());

    const size_t bodyCount = model->getNumBodies();
    device.allocate(wrenches, bodyCount * WrenchWords, sizeof(long long), "wrenches");
    device.allocate(poses, bodyCount, RecordLayout(device, "Affine").size, "poses");
    device.allocate(centers, bodyCount, RecordLayout(device, "real4").size, "centers");
    uploadDefault<EvaluatorStatus>(device, status, "EvaluatorStatus");
}

std::vector<bool> DevicePoseEvaluator::uploadTypes() {
    std::vector<bool> keyHasBodyPotential(model->keys.size());
    std::vector<std::pair<Grid, int>> potentials;
    std::vector<OpenMM::mm_int2> table;
    for (const EnergyModel::Type& type : model->types)
        for (int key = 0; key < getIntSize(model->keys); key++) {
            OpenMM::mm_int2& entry =
                table.emplace_back(-1, getPairRuleFlag(model->interactions[key].pairRule));
            entry.y |= type.sites.contains(key) ? KeyHasSites : 0;
            const auto potential = type.potentials.find(key);
            if (potential == type.potentials.end())
                continue;
            entry.y |= KeyHasPotential;
            if (type.numBodies > 0 && potential->second.radius >= 0) {
                entry.x = getIntSize(potentials);
                potentials.emplace_back(potential->second.grid, model->getStencilWidthOfKey(key));
                keyHasBodyPotential[key] = true;
            }
        }
    bodyPotentials.uploadBodyPotentials(potentials);
    device.upload(keyTable, table, "keys of all types");
    device.upload(bodyTypes, model->bodyTypes, "types of bodies");
    return keyHasBodyPotential;
}

void DevicePoseEvaluator::uploadSites(const DeviceSites::TermLists& pairTerms, const FixedTerms& fixedTerms) {
    std::map<SiteSet, int> useCounts;
    const auto countUses = [&](const DeviceSites::TermLists& termLists, bool isUsedInSteps) {
        for (const auto& [type, terms] : std::views::zip(model->types, termLists))
            for (const FixedTerms::Term& term : terms)
                useCounts[term.sites] += isUsedInSteps ? type.numBodies : 0;
    };
    countUses(pairTerms, true);
    countUses(fixedTerms.separate, fixedTerms.merged.empty());
    countUses(fixedTerms.merged, true);
    sites.update(useCounts);
}

void DevicePoseEvaluator::createKernels() {
    const auto usesInterpolation = [&](GridBodyForce::Interpolation method) {
        return std::ranges::contains(model->interactions, method, &Interaction::interpolation);
    };
    const bool hasCubic = usesInterpolation(GridBodyForce::Cubic);
    const bool isDouble = device.cc.getUseDoublePrecision();
    // The blocks per multiprocessor that limit each kernel's registers, tuned on an H100.
    const int bodyBodyBlocks = hasCubic ? 20 : 28;
    const int particleBlocks = hasCubic ? 16 : 20;
    Defines defines{{"HAS_CUBIC", formatMessage(hasCubic)},
                    {"HAS_LINEAR", formatMessage(usesInterpolation(GridBodyForce::Linear))},
                    {"HAS_IMAGES", formatMessage(hasImageKernels)},
                    {"HAS_FAR_FIELDS", formatMessage(model->farFieldKey >= 0)},
                    {"PACKED", bodyPotentials.isPacked() ? "true" : "false"},
                    {"DERIVATIVE_COUNT", formatMessage(model->derivativeNames.size())},
                    {"TILE_BATCH", formatMessage(hasCubic || isDouble ? 1 : 2)},
                    {"BODY_BODY_BLOCKS", formatMessage(isDouble ? 12 : bodyBodyBlocks)},
                    {"PARTICLE_BOUNDS", ""}};
    if (model->particleCutoff > 0) {
        defines["PARTICLES_FEEL_BODIES"] = "1";
        defines["PARTICLE_BOUNDS"] = formatMessage("BLOCKS_PER_UNIT(", isDouble ? 8 : particleBlocks, ")");
        if (model->numReplicas > 1)
            defines["HAS_REPLICAS"] = "1";
    }
    const std::string cases = particleTerm.generateExpressionCases(*model);
    if (!cases.empty())
        defines["HAS_EXPRESSIONS"] = "1";
    std::vector<std::string> files{"lanes",      "geometry",  "sampling",  "farField",  "bins",
                                   "bodySearch", "wrenches",  "poseTable", "neighbors", "sites",
                                   "bodyBody",   "bodyFixed", "particles", "sorting",   "energies"};
    if (farFieldTerm.hasWork())
        files.emplace_back("farFieldPairs");
    const DeviceProgram& program = device.compile(files, defines, {{"EXPRESSION_CASES", cases}});

    const KernelBinder binder = [this](DeviceKernel& kernel) { bindTables(kernel); };
    neighborList.createKernel(program, binder);
    bodyBodyTerm.createKernel(program, binder);
    bodyFixedTerm.createKernel(program, binder);
    farFieldTerm.createKernel(program, binder);
    particleTerm.createKernels(program, binder);
    energies.createKernel(program);
    hasKernels = true;
}

void DevicePoseEvaluator::bindTables(DeviceKernel& kernel) {
    kernel.bind("PoseTable", poses, centers, wrenches)
        .bind("KeyTable", model->bodiesPerReplica, getIntSize(model->keys), bodyTypes, keyTable)
        .bind("BodyExclusions", exclusions)
        .bind("bodyCount", model->getNumBodies())
        .bind("centers", centers)
        .bind("wrenches", wrenches)
        .bind("status", status);
    sites.bindTables(kernel);
    bodyPotentials.bindTables(kernel, "BodyPotentials");
    fields.bindTables(kernel, "Fields");
    farFields.bindTables(kernel);
    neighborList.bindTables(kernel);
    particleTerm.bindForces(kernel);
    energies.bindTables(kernel);
}

void DevicePoseEvaluator::prepare(const std::map<std::string, double>& parameters) {
    neighborList.updateBox();
    if (neighborList.needsImageKernels() && !std::exchange(hasImageKernels, true))
        hasKernels = false;
    if (!hasKernels)
        createKernels();
    if (device.takeReordering())
        particleTerm.updateSlots();
    energies.updateGlobals(parameters);
}

void DevicePoseEvaluator::launchSiteTerms(const EvaluationRequest& request) {
    neighborList.launch();
    bodyBodyTerm.launch(request.includeEnergy, neighborList.getCapacity());
    bodyFixedTerm.launch(request.includeEnergy, request.byKey);
    farFieldTerm.launch(request.includeEnergy, neighborList.getFirstHead());
}

void DevicePoseEvaluator::evaluate(const EvaluationRequest& request, ParticleOutput output,
                                   OpenMM::ArrayInterface& particlePositions) {
    if (request.includeEnergy)
        energies.clearValues();
    // Neither kind of term fills the device at its start and end, so the two run concurrently in fused steps.
    const bool overlapsTerms = canOverlapTerms && output != ParticleOutput::ToContext &&
                               particleTerm.getProbeCount() > MinProbesToOverlap &&
                               (bodyBodyTerm.hasWork() || bodyFixedTerm.hasWork() || farFieldTerm.hasWork());
    if (overlapsTerms) {
        if (!sideQueue) {
            sideQueue = device.cc.createQueue();
            sideEvent = device.cc.createEvent();
        }
        sideEvent->enqueue();
        sideEvent->queueWait(sideQueue);
        device.cc.setCurrentQueue(sideQueue);
        launchSiteTerms(request);
        sideEvent->enqueue();
        device.cc.restoreDefaultQueue();
    } else if (request.siteTerms)
        launchSiteTerms(request);
    if (request.particleTerms)
        particleTerm.launch(request, output, neighborList.getFirstHead(), particlePositions);
    if (overlapsTerms)
        sideEvent->queueWait(device.cc.getCurrentQueue());
}

std::vector<BodyLoad> DevicePoseEvaluator::downloadLoads() const {
    std::vector<long long> words;
    wrenches.download(words);
    std::vector<BodyLoad> loads(model->getNumBodies());
    for (size_t body = 0; body < loads.size(); body++) {
        const Eigen::Map<Eigen::Vector<long long, WrenchWords>> sums(&words[body * WrenchWords]);
        const Eigen::Vector<double, WrenchWords> values = sums.cast<double>() * 0x1p-32;
        loads[body] = {.wrench = {values.segment<3>(ForceWord), values.segment<3>(TorqueWord)},
                       .energy = values[EnergyWord],
                       .hasOverflow = static_cast<double>(sums[SizeWord]) >= ForceLimit};
    }
    return loads;
}

void DevicePoseEvaluator::synchronize() {
    EvaluatorStatus latest;
    status.download(&latest);
    neighborList.adaptCapacity(latest.longListCounts);
    particleTerm.sorter.adaptInterval();
    if (latest != EvaluatorStatus())
        uploadDefault<EvaluatorStatus>(device, status, "EvaluatorStatus");
    // Report the probe first: its overflow propagates to the bodies that it samples.
    if (latest.overflowProbe != INT_MAX)
        throwException(describeOverflow("Particle", particleTerm.getParticle(latest.overflowProbe)));
    if (latest.overflowBody != INT_MAX)
        throwException(describeOverflow("Body", latest.overflowBody));
}

} // namespace GridBodyPlugin
