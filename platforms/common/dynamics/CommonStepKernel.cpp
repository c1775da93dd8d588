#include "CommonStepKernel.h"
#include "gridbody/internal/Errors.h"
#include "openmm/common/ContextSelector.h"
#include <climits>
#include <numeric>

using OpenMM::ContextSelector;

namespace GridBodyPlugin {

namespace {

/** Permuting the arrays and restoring them costs about as much as it saves in this many steps. */
constexpr int MinStepsInSortedOrder = 4;
/** A new order is so expensive that it is kept for this many steps, however fast particles move. */
constexpr int MinStepsPerSort = 50;
/** Enough partial sums to keep a device busy, and few enough to fetch quickly. */
constexpr int MaxKineticPartCount = 2048;

/** As in stability.cc. */
struct StepStatus {
    long long failedStep = LLONG_MAX;
    int failedBody = INT_MAX, failedParticle = INT_MAX;
    unsigned long long squaredDrift = 0;
    int eventCount = 0, hasOscillation = 0, isBody = 0, index = 0;
    std::array<float, StiffnessSampleCount> stiffnesses{};
};

void writeRows(Records& records, const Eigen::MatrixXd& matrix) {
    for (int row = 0; row < matrix.rows(); row++)
        for (int column = 0; column < matrix.cols(); column++)
            records.addNumber(matrix(row, column));
}

bool hasBathFields(const StepSettings& settings) {
    return settings.temperatureGrid || !settings.diffusionGrids.empty();
}

} // namespace

CommonStepKernel::CommonStepKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context,
                                   Compiler compiler, std::shared_ptr<const EvaluatorList> evaluators)
    : IntegrateRigidStepKernel(platform), device(context, std::move(compiler)),
      evaluators(std::move(evaluators)) {
    context.initializeContexts();
    const ContextSelector selector(context);
    uploadDefault<StepStatus>(device, status, "StepStatus");
}

void CommonStepKernel::setPlan(std::shared_ptr<const StepPlan> newPlan) {
    const ContextSelector selector(device.cc);
    plan = std::move(newPlan);
    stepKernel = fusedKernel = sortedKernel = {};
    probesCoverParticles.reset();
    uploadSettings();
    uploadBodies();
    uploadParticles();

    const auto resizeRecords = [&](OpenMM::ComputeArray& records, Dynamics dynamics, size_t count) {
        count = std::max<size_t>(dynamics == Dynamics::Brownian ? count : 0, 1);
        if (!records.isInitialized() || records.getSize() != count)
            device.allocateZeros(records, count, RecordLayout(device, "DriftRecord").size, "drift records");
    };
    resizeRecords(bodyDrifts, plan->settings.getBodyDynamics(), plan->bodies.size());
    resizeRecords(particleDrifts, plan->settings.getParticleDynamics(),
                  plan->particles.empty() ? 0 : plan->particles.back().particle + 1);
}

void CommonStepKernel::uploadSettings() {
    const StepSettings& source = plan->settings;
    const int stencilWidth = getStencilWidth(GridBodyForce::Linear);
    std::vector<Field> bathFields;
    Records factorRecords(device, "mixed4");
    for (const DiffusionGrid& grid : source.diffusionGrids) {
        bathFields.push_back({grid, stencilWidth});
        factorRecords.addVector(toEigen(grid.axisFactors));
    }
    if (source.temperatureGrid) {
        bathFields.push_back({*source.temperatureGrid, stencilWidth});
        bathFields.back().scale *= Boltzmann;
    }
    bathGrids.uploadFields(bathFields);
    factorRecords.upload(axisFactors, "axis factors");
    bins.configure({.periodic = plan->model->periodic});
    Records(device, "Settings")
        .addNumber(source.stepSize)
        .addNumber(Boltzmann * source.temperature)
        .addNumber(1 / plan->driftEnergyScale)
        .addInteger(source.seed)
        .addInteger(source.noiseEpoch)
        .addInteger(source.slowInterval)
        .addInteger(source.temperatureGrid ? getIntSize(bathFields) - 1 : -1)
        .upload(settings, "settings");
}

void CommonStepKernel::uploadBodies() {
    const bool isBrownian = plan->settings.getBodyDynamics() == Dynamics::Brownian;
    Records motionRecords(device, "Motion");
    std::vector<const BodyShape*> shapes;
    for (const StepPlan::Motion& motion : plan->motions) {
        shapes.push_back(motion.shape);
        writeRows(motionRecords, isBrownian ? motion.response : Matrix6d(motion.modes.transpose()));
        writeRows(motionRecords, isBrownian ? motion.noise : motion.modes);
        writeRows(motionRecords, motion.rates);
        motionRecords.addNumber(motion.translates ? 1 : 0).addNumber(motion.rotates ? 1 : 0);
    }
    Records loadRecords(device, "mixed4");
    std::vector<DeviceBodies::Entry> entries;
    std::vector<int> bodyGridIndices;
    for (int body = 0; body < getIntSize(plan->bodies); body++) {
        entries.push_back({plan->bodies[body].motion, plan->model->bodies[body].particles});
        bodyGridIndices.push_back(plan->bodies[body].diffusionGrid);
        if (!plan->settings.controls.empty())
            loadRecords.addVector(plan->getLoad(body).force).addVector(plan->getLoad(body).torque);
    }
    motionRecords.upload(motions, "mobilities of bodies");
    loadRecords.upload(loads, "external loads");
    device.upload(bodyDiffusionGrids, bodyGridIndices, "diffusion grids of bodies");
    bodies.upload(device, shapes, entries);
}

void CommonStepKernel::uploadParticles() {
    const std::vector<int> slots = device.findSlots();
    std::vector<double> slotCoefficients(slots.size(), -1);
    std::vector<int> slotGridIndices(slots.size(), -1);
    firstSlot = getIntSize(slots);
    int endSlot = 0;
    for (const StepPlan::ParticleStep& free : plan->particles) {
        const int slot = slots[free.particle];
        slotCoefficients[slot] = free.coefficient;
        slotGridIndices[slot] = free.diffusionGrid;
        firstSlot = std::min(firstSlot, slot);
        endSlot = std::max(endSlot, slot + 1);
    }
    slotCount = std::max(endSlot - firstSlot, 0);
    device.allocate(coefficients, slots.size(), device.getMixedSize(), "mobilities of particles");
    coefficients.upload(slotCoefficients, true);
    device.upload(slotDiffusionGrids, slotGridIndices, "diffusion grids of particles");
}

CommonStepKernel::SlotArrays CommonStepKernel::getSlotArrays() {
    OpenMM::ComputeContext& cc = device.cc;
    return {&coefficients,
            &slotDiffusionGrids,
            &cc.getAtomIndexArray(),
            &cc.getPosq(),
            &device.getPositionCorrections(),
            &cc.getVelm()};
}

DeviceKernel CommonStepKernel::createStepKernel(DevicePoseEvaluator* evaluator, const SlotArrays& arrays) {
    const StepSettings& source = plan->settings;
    Defines defines = bodies.getDefines();
    defines.insert({{"BROWNIAN_BODIES", formatMessage(source.getBodyDynamics() == Dynamics::Brownian)},
                    {"BROWNIAN_PARTICLES", formatMessage(source.getParticleDynamics() == Dynamics::Brownian)},
                    {"LANGEVIN", formatMessage(source.dynamics == Dynamics::Langevin)},
                    {"TEMPERATURE_FIELD_ON_BODIES", formatMessage(source.temperatureGridActsOnBodies)},
                    {"HAS_BODIES", formatMessage(!plan->bodies.empty())},
                    {"HAS_LINEAR", "1"},
                    {"HAS_CUBIC", "0"}});
    if (hasBathFields(source))
        defines["HAS_BATH_FIELDS"] = "1";
    if (source.correctsDiffusion)
        defines["CORRECTION_THRESHOLD"] = device.cc.doubleToString(plan->getCorrectionThreshold());
    DeviceKernel kernel = device
                              .compile({"lanes", "geometry", "sampling", "bins", "wrenches", "poseTable",
                                        "fit", "bodyPoses", "noise", "stability", "motion",
                                        evaluator != nullptr ? "fusedForces" : "contextForces", "step"},
                                       defines)
                              .createKernel("advanceStep");
    // The evaluator comes first, because it also binds `Fields`, which here are those of the bath.
    if (evaluator != nullptr)
        evaluator->bindTables(kernel);
    bathGrids.bindTables(kernel, "Fields");
    bodies.bindTables(kernel);
    device.bindForceBuffer(kernel);
    kernel.bind("settings", settings)
        .bind("BathGeometry", bins.box, axisFactors)
        .bind("BodyDynamics", motions, int{!source.controls.empty()}, loads, bodyDiffusionGrids)
        .bind("displacements", device.cc.getIntegrationUtilities().getPosDelta())
        .bind("StabilityTables", bodyDrifts, particleDrifts, status);
    std::apply([&](auto*... array) { kernel.bind("SlotArrays", *array...); }, arrays);
    return kernel;
}

DeviceKernel CommonStepKernel::createArrayKernel(const std::string& name) {
    return device.compile({"lanes", "geometry", "wrenches", "slotArrays"}, {}).createKernel(name);
}

void CommonStepKernel::prepareStep() {
    if (device.takeReordering()) {
        bodies.updateSlots(device, device.findSlots());
        uploadParticles();
    }
    if (hasBathFields(plan->settings))
        bins.updateBox();
}

void CommonStepKernel::launchStage(DeviceKernel& kernel, StepStage stage, int firstHead) {
    // Bodies move in the first launch of a step. They get complete blocks, so that particles do not delay
    // them.
    const bool movesBodies =
        stage != StepStage::Accept &&
        (stage != StepStage::Propose || plan->settings.getParticleDynamics() == Dynamics::Brownian);
    const int blockSize = bodies.getTeamSize() == 1 && slotCount > 4096 ? 4 * Lanes : Lanes;
    const int bodyThreadCount =
        movesBodies
            ? (getIntSize(plan->bodies) * bodies.getTeamSize() + blockSize - 1) / blockSize * blockSize
            : 0;
    const int particleThreadCount = stage == StepStage::UpdatePosesOnly ? 0 : slotCount;
    kernel.bind("StepLaunch", device.cc.getStepCount(), stage, firstHead, bodyThreadCount, firstSlot,
                particleThreadCount, driftClock.tick, int{driftClock.isContinuous});
    kernel.launch(bodyThreadCount + particleThreadCount, blockSize);
}

void CommonStepKernel::advanceClock() {
    device.cc.setTime(device.cc.getTime() + plan->settings.stepSize);
    device.cc.setStepCount(device.cc.getStepCount() + 1);
    advanceDriftClock();
}

void CommonStepKernel::execute(OpenMM::ContextImpl& /*context*/, double constraintTolerance) {
    OpenMM::ComputeContext& cc = device.cc;
    OpenMM::IntegrationUtilities& integration = cc.getIntegrationUtilities();
    const ContextSelector selector(cc);
    prepareStep();
    if (!stepKernel)
        stepKernel = createStepKernel(nullptr, getSlotArrays());
    if (plan->model->numFreeConstraints == 0)
        launchStage(stepKernel, StepStage::CompleteStep);
    else {
        if (plan->settings.getParticleDynamics() != Dynamics::Brownian) {
            launchStage(stepKernel, StepStage::Kick);
            integration.applyVelocityConstraints(constraintTolerance);
        }
        // The solver also sees the constraints inside bodies, which must find nothing to correct.
        cc.clearBuffer(integration.getPosDelta());
        launchStage(stepKernel, StepStage::Propose);
        integration.applyConstraints(constraintTolerance);
        launchStage(stepKernel, StepStage::Accept);
    }
    integration.computeVirtualSites();
    advanceClock();
    cc.reorderAtoms();
}

bool CommonStepKernel::executeFusedSteps(OpenMM::ContextImpl& context, int steps) {
    const ContextSelector selector(device.cc);
    DevicePoseEvaluator& evaluator = *evaluators->at(0);
    evaluator.prepare(context.getParameters());
    prepareStep();
    if (steps >= MinStepsInSortedOrder && canStepInSortedOrder(evaluator.getParticleTerm())) {
        stepInSortedOrder(evaluator, steps);
        return true;
    }
    // A new model of the force causes a new plan, and so a new kernel with the evaluator's new tables.
    if (!fusedKernel)
        fusedKernel = createStepKernel(&evaluator, getSlotArrays());
    launchStage(fusedKernel, StepStage::UpdatePosesOnly, evaluator.startPoses());
    for (int step = 0; step < steps; step++) {
        evaluator.evaluate({}, ParticleOutput::BySlot, device.cc.getPosq());
        launchStage(fusedKernel, StepStage::CompleteStep, evaluator.startPoses());
        advanceClock();
    }
    return true;
}

bool CommonStepKernel::canStepInSortedOrder(const ParticleTerm& term) {
    if (!plan->bodies.empty() || !term.sorter.isEnabled() || term.getRankCount() != 1)
        return false;
    if (!probesCoverParticles) {
        std::vector<bool> hasProbe(device.cc.getNumAtoms());
        for (int probe = 0; probe < term.getProbeCount(); probe++)
            if (term.getParticle(probe) >= 0)
                hasProbe[term.getParticle(probe)] = true;
        probesCoverParticles = std::ranges::all_of(
            plan->particles, [&](const StepPlan::ParticleStep& free) { return hasProbe[free.particle]; });
    }
    return *probesCoverParticles;
}

/** For particles that sample only fixed grids: step copies of their arrays that are in spatial order. */
void CommonStepKernel::stepInSortedOrder(DevicePoseEvaluator& evaluator, int steps) {
    ParticleTerm& term = evaluator.getParticleTerm();
    const int probeCount = term.getProbeCount();
    const SlotArrays originals = getSlotArrays();
    std::array<bool, SlotArrayCount> isUsed{};
    isUsed.fill(true);
    isUsed[DiffusionGrids] = hasBathFields(plan->settings);
    isUsed[Corrections] = device.cc.getUseMixedPrecision();
    isUsed[Velocities] = plan->settings.getParticleDynamics() != Dynamics::Brownian;
    if (!sortedKernel) {
        SlotArrays copies{};
        for (size_t i = 0; i < copies.size(); i++) {
            device.allocate(sortedArrays[i], isUsed[i] ? probeCount : 0, originals[i]->getElementSize(),
                            "sorted particle arrays");
            copies[i] = &sortedArrays[i];
        }
        sortedKernel = createStepKernel(&evaluator, copies);
        permuteKernel = createArrayKernel("permuteArray");
        permuteKernel.bind("count", probeCount).bind("sortedSlots", term.sorter.sortedSlots);
    }
    const auto permuteArrays = [&](bool toSlotOrder) {
        for (size_t i = toSlotOrder ? Positions : Coefficients; i < originals.size(); i++)
            if (const int width = originals[i]->getElementSize() / 4; isUsed[i])
                permuteKernel.bind("PermuteLaunch", int{toSlotOrder}, width, *originals[i], sortedArrays[i])
                    .launch(probeCount * width, 4 * Lanes);
    };
    while (steps > 0) {
        const int batchSize = std::min(steps, std::max(term.sorter.getInterval(), MinStepsPerSort));
        term.sorter.sortIfDue(batchSize);
        permuteArrays(false);
        for (int step = 0; step < batchSize; step++, steps--) {
            evaluator.evaluate({}, ParticleOutput::ByProbe, sortedArrays[Positions]);
            sortedKernel.bind("StepLaunch", device.cc.getStepCount(), StepStage::CompleteStep, 0, 0, 0,
                              probeCount, driftClock.tick, int{driftClock.isContinuous});
            sortedKernel.launch(probeCount, 4 * Lanes);
            advanceClock();
        }
        permuteArrays(true);
    }
    term.clearForces();
}

void CommonStepKernel::saveForces(OpenMM::ContextImpl& /*context*/) {
    const ContextSelector selector(device.cc);
    OpenMM::ArrayInterface& forces = device.cc.getLongForceBuffer();
    device.allocate(savedForces, forces.getSize(), forces.getElementSize(), "slow forces");
    forces.copyTo(savedForces);
}

void CommonStepKernel::addSavedForces(OpenMM::ContextImpl& /*context*/, int weight) {
    const ContextSelector selector(device.cc);
    const auto count = static_cast<int>(savedForces.getSize());
    if (!savedForceKernel) {
        savedForceKernel = createArrayKernel("addSavedForces");
        savedForceKernel.bind("count", count)
            .bind("savedForces", savedForces)
            .bind("forces", device.cc.getLongForceBuffer());
    }
    savedForceKernel.bind("weight", weight).launch(count, 4 * Lanes);
}

std::optional<IntegrateRigidStepKernel::Failure> CommonStepKernel::takeFailure() {
    const ContextSelector selector(device.cc);
    StepStatus latest;
    status.download(&latest);
    instabilityReport = {
        .squaredDrift = static_cast<double>(latest.squaredDrift),
        .stiffnesses = {latest.stiffnesses.begin(),
                        latest.stiffnesses.begin() + std::min(latest.eventCount, StiffnessSampleCount)},
        .hasOscillation = latest.hasOscillation != 0,
        .isBody = latest.isBody != 0,
        .index = latest.index};
    if (latest.failedStep != LLONG_MAX || latest.eventCount > 0)
        uploadDefault<StepStatus>(device, status, "StepStatus");
    if (latest.failedStep == LLONG_MAX)
        return std::nullopt;
    const bool isBody = latest.failedBody != INT_MAX;
    return Failure{latest.failedStep, isBody, isBody ? latest.failedBody : latest.failedParticle};
}

double CommonStepKernel::computeKineticEnergy(OpenMM::ContextImpl& /*context*/) {
    const ContextSelector selector(device.cc);
    const int partCount = std::min(device.cc.getNumAtoms() / Lanes + 1, MaxKineticPartCount);
    if (!kineticKernel) {
        device.allocate(kineticParts, partCount, device.getMixedSize(), "kinetic energy");
        kineticKernel = device.compile({"lanes", "kinetic"}, {}).createKernel("sumKineticEnergy");
        kineticKernel.bind("velm", device.cc.getVelm())
            .bind("count", device.cc.getNumAtoms())
            .bind("parts", kineticParts)
            .bind("partCount", partCount);
    }
    kineticKernel.launch(partCount * Lanes, Lanes);
    std::vector<double> parts;
    kineticParts.download(parts, true);
    return std::accumulate(parts.begin(), parts.end(), 0.0);
}

} // namespace GridBodyPlugin
