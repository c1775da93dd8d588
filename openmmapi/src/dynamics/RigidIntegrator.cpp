#include "gridbody/RigidIntegrator.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/dynamics/BodyUnwrapping.h"
#include "gridbody/internal/dynamics/RigidVelocities.h"
#include "gridbody/internal/dynamics/StepKernel.h"
#include "gridbody/internal/force/GridBodyForceImpl.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

/** The maximum number of steps between failure checks, which bounds the device time lost after a failure. */
constexpr int StepsPerFailureCheck = 1000;
/** The number of steps between checks that single precision still resolves all positions. */
constexpr int StepsPerRangeCheck = 100000;

/** Tells forces, for its lifetime, that their calls belong to a rigid step. */
class RigidStepScope {
public:
    explicit RigidStepScope(const std::vector<GridBodyForceImpl*>& forces) : forces(forces) { setFlag(true); }
    ~RigidStepScope() { setFlag(false); }

private:
    void setFlag(bool value) const {
        for (GridBodyForceImpl* force : forces)
            force->setIsRigidStep(value);
    }

    const std::vector<GridBodyForceImpl*>& forces;
};

} // namespace

RigidIntegrator::RigidIntegrator(Dynamics dynamics, double stepSize) {
    settings.dynamics = dynamics;
    RigidIntegrator::setStepSize(stepSize);
    Integrator::setConstraintTolerance(1e-5);
}

StepSettings& RigidIntegrator::editSettings() {
    plan.reset();
    hasValidStepSize = false;
    return settings;
}

void RigidIntegrator::setStepSize(double size) {
    requirePositive("Rigid integrator: the step size", size);
    Integrator::setStepSize(size);
    editSettings().stepSize = size;
    stepsUntilRangeCheck = 0;
}

BodyControl RigidIntegrator::getBodyControl(int body) const {
    const auto found = settings.controls.find(body);
    return found == settings.controls.end() ? BodyControl() : found->second;
}

void RigidIntegrator::setBodyControl(int body, const BodyControl& control) {
    requireIndex(body, model ? model->bodies.size() : INT_MAX, "Rigid integrator: a pinned or loaded body's");
    if (!(toEigen(control.force).norm() + toEigen(control.torque).norm() < ForceLimit))
        throwException("Body ", body, ": the external force and torque are ", control.force, " and ",
                       control.torque, ", but must be finite and below ", ForceLimit, ".");
    editSettings().controls[body] = control;
    velocitiesAreRigid = false;
}

void RigidIntegrator::setSlowForceGroups(int groups, int interval) {
    requirePositive("setSlowForceGroups: interval", interval);
    editSettings().slowGroups = groups;
    settings.slowInterval = interval;
}

void RigidIntegrator::initialize(OpenMM::ContextImpl& contextImpl) {
    if (owner != nullptr && owner != &contextImpl.getOwner())
        throwException("This Integrator is already bound to a context");
    // Validation comes first, so that a failure leaves this integrator unbound.
    auto newModel = std::make_shared<const RigidModel>(findForceModels(contextImpl), contextImpl.getSystem());
    validateLangevinStepSize(StepPlan(newModel, settings));
    kernel = contextImpl.getPlatform().createKernel(IntegrateRigidStepKernel::Name(), contextImpl);
    model = std::move(newModel);
    plan.reset();
    forceImpls.clear();
    for (OpenMM::ForceImpl* impl : contextImpl.getForceImpls())
        if (auto* force = dynamic_cast<GridBodyForceImpl*>(impl))
            forceImpls.emplace_back(force)->setHasRigidIntegrator();
    hasPositions = false;
    idealGasVelocities = std::make_shared<IdealGasVelocities>();
    stabilityMonitor = std::make_shared<StabilityMonitor>();
    context = &contextImpl;
    owner = &contextImpl.getOwner();
}

void RigidIntegrator::cleanup() {
    // OpenMM clears this pointer only in the outermost integrator, not in members of a CompoundIntegrator.
    context = nullptr;
    kernel = OpenMM::Kernel();
    plan.reset();
    model.reset();
}

std::vector<std::string> RigidIntegrator::getKernelNames() {
    return {IntegrateRigidStepKernel::Name()};
}

void RigidIntegrator::stateChanged(OpenMM::State::DataType changed) {
    if (!model)
        return;
    if (changed == OpenMM::State::Velocities) {
        velocitiesAreRigid = false;
        idealGasVelocities->invalidate();
    }
    updateIdealGasVelocities();
    if (changed == OpenMM::State::Velocities)
        return;
    getKernel().interruptDriftHistory(changed == OpenMM::State::Positions);
    if (changed == OpenMM::State::Energy)
        forcesMayHaveChanged = true;
    if (changed == OpenMM::State::Positions) {
        hasPositions = true;
        stepsUntilRangeCheck = 0;
        hasInconsistentBody = unwrapBodies(*model, *context).has_value();
    }
}

void RigidIntegrator::validateBodyShapes() {
    if (!hasInconsistentBody)
        return;
    const std::optional<int> body = unwrapBodies(*model, *context);
    hasInconsistentBody = body.has_value();
    if (body)
        throwException("Body ", *body,
                       ": no periodic images of the positions match the body's shape. If they were ",
                       "wrapped into a periodic box, give the Context that box.");
}

IntegrateRigidStepKernel& RigidIntegrator::getKernel() {
    return kernel.getAs<IntegrateRigidStepKernel>();
}

const StepPlan& RigidIntegrator::getPlan() {
    if (context == nullptr)
        throwException("This Integrator is not bound to a context!");
    if (forcesMayHaveChanged) {
        ForceModels forces = findForceModels(*context);
        if (forces != model->forces) {
            model = std::make_shared<const RigidModel>(std::move(forces), context->getSystem());
            plan.reset();
            hasValidStepSize = false;
        }
        forcesMayHaveChanged = false;
    }
    if (!plan) {
        auto newPlan = std::make_shared<const StepPlan>(model, settings);
        getKernel().setPlan(newPlan);
        getKernel().interruptDriftHistory(false);
        plan = std::move(newPlan);
    }
    return *plan;
}

void RigidIntegrator::step(int steps) {
    if (steps > 0)
        selectUnusedNoise();
    getPlan();
    if (!hasValidStepSize)
        validateLangevinStepSize(*plan);
    hasValidStepSize = true;
    validateBodyShapes();
    updateIdealGasVelocities();
    GridBodyForceImpl* fusableForce = findFusableForce();
    for (int remaining = steps; remaining > 0;) {
        const int batchSize = std::min(remaining, StepsPerFailureCheck);
        const int end = remaining - batchSize;
        try {
            validatePositionRange(batchSize);
            while (remaining > end) {
                const int fusedStepCount =
                    fusableForce != nullptr ? runFusedSteps(*fusableForce, remaining - end) : 0;
                if (fusedStepCount == 0) {
                    fusableForce = nullptr;
                    stepWithAllForces();
                }
                remaining -= std::max(fusedStepCount, 1);
            }
            velocitiesAreRigid = settings.getBodyDynamics() != Dynamics::Brownian;
            throwOnFailure(batchSize);
        } catch (...) {
            recordUsedNoise();
            throw;
        }
        recordUsedNoise();
    }
}

GridBodyForceImpl* RigidIntegrator::findFusableForce() {
    GridBodyForceImpl* force =
        context->getForceImpls().size() == 1 && forceImpls.size() == 1 ? forceImpls[0] : nullptr;
    if (force == nullptr || !hasPositions || model->hasVirtualSites || model->numFreeConstraints > 0)
        return nullptr;
    const int fastGroups = getIntegrationForceGroups() & ~settings.slowGroups;
    return (force->getGroups() & ~fastGroups) == 0 ? force : nullptr;
}

int RigidIntegrator::runFusedSteps(GridBodyForceImpl& force, int maxStepCount) {
    const int stepCount = std::min(maxStepCount, force.prepareExternalEvaluations(*context));
    if (!getKernel().executeFusedSteps(*context, stepCount))
        return 0;
    force.countEvaluations(stepCount);
    return stepCount;
}

void RigidIntegrator::stepWithAllForces() {
    const RigidStepScope scope(forceImpls);
    context->updateContextState();
    const int slowGroups = getIntegrationForceGroups() & settings.slowGroups;
    const int slowWeight = slowGroups == 0 ? 0 : plan->getSlowWeight(context->getStepCount());
    if (slowWeight != 0) {
        context->calcForcesAndEnergy(true, false, slowGroups);
        getKernel().saveForces(*context);
    }
    context->calcForcesAndEnergy(true, false, getIntegrationForceGroups() & ~slowGroups);
    if (slowWeight != 0) {
        getKernel().addSavedForces(*context, slowWeight);
        // The Context's forces now match no set of groups, so another integrator must not reuse them.
        context->getLastForceGroups() = 0;
    }
    getKernel().execute(*context, getConstraintTolerance());
}

void RigidIntegrator::validatePositionRange(int steps) {
    stepsUntilRangeCheck -= steps;
    if (stepsUntilRangeCheck > 0 || !hasPositions || !getKernel().hasSinglePrecisionPositions())
        return;
    std::vector<Vec3> positions;
    context->getPositions(positions);
    plan->requireResolvedSteps(positions);
    stepsUntilRangeCheck = StepsPerRangeCheck;
}

void RigidIntegrator::throwOnFailure(int steps) {
    const auto failure = getKernel().takeFailure();
    if (failure) {
        // No step after the failed one moved anything, so the time and the step count are rolled back.
        const long long finalStepCount = failure->step + 1;
        context->setTime(context->getTime() -
                         static_cast<double>(context->getStepCount() - finalStepCount) * getStepSize());
        context->setStepCount(finalStepCount);
    }
    // An instability is the cause of any overflow that follows it, so it is reported first.
    std::optional<std::string> message;
    if (const InstabilityReport report = getKernel().takeInstabilityReport(); settings.validatesStepSize)
        message = stabilityMonitor->addReport(*plan, report, failure ? 0 : steps);
    if (!message && failure)
        message = describeOverflow(failure->isBody ? "Body" : "Particle", failure->index);
    if (message)
        throwException(*message, " The run stopped at step ", context->getStepCount(), ".");
}

void RigidIntegrator::updateIdealGasVelocities() {
    if (model->hasBarostat && findRigidIntegrator(*context) == this)
        idealGasVelocities->update(*model, settings, *context);
}

double RigidIntegrator::computeKineticEnergy() {
    // Without bodies or with velocities from a step, the sum over particles is exact and needs no transfer.
    const StepPlan& currentPlan = getPlan();
    const bool isPlainSum = settings.dynamics == Dynamics::Brownian ||
                            (settings.getBodyDynamics() == Dynamics::Langevin &&
                             settings.getParticleDynamics() == Dynamics::Langevin &&
                             (velocitiesAreRigid || currentPlan.bodies.empty()) &&
                             currentPlan.particles.size() == model->freeParticles.size());
    return isPlainSum ? getKernel().computeKineticEnergy(*context)
                      : computeRigidKineticEnergy(currentPlan, *context, getIntegrationForceGroups());
}

std::vector<Vec3> RigidIntegrator::getVelocitiesForTemperature(const OpenMM::System& system,
                                                               double temperature, int randomSeed) const {
    // The rigid part of Maxwellian velocities is Maxwellian for the body.
    std::vector<Vec3> velocities = Integrator::getVelocitiesForTemperature(system, temperature, randomSeed);
    if (!hasPositions && !model->bodies.empty())
        throwException("Rigid integrator: set the positions before drawing velocities, which depend on the "
                       "orientations.");
    std::vector<Vec3> positions;
    context->getPositions(positions);
    projectOntoRigidMotion(StepPlan(model, settings), positions, velocities);
    return velocities;
}

int RigidIntegrator::getNumDegreesOfFreedom() {
    const StepPlan& currentPlan = getPlan();
    return countDegreesOfFreedom(currentPlan, context->getSystem());
}

double RigidIntegrator::computeSystemTemperature() {
    const int count = getNumDegreesOfFreedom();
    if (settings.dynamics == Dynamics::Brownian)
        return settings.temperature;
    if (kineticEnergyRequiresForce())
        context->calcForcesAndEnergy(true, false, getIntegrationForceGroups() & ~settings.slowGroups);
    return count > 0 ? 2 * computeKineticEnergy() / (count * Boltzmann) : 0;
}

} // namespace GridBodyPlugin
