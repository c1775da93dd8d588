#include "gridbody/internal/force/GridBodyForceImpl.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/PeriodicImages.h"
#include "gridbody/internal/force/ForceKernels.h"
#include "gridbody/internal/force/SystemQueries.h"
#include "openmm/CustomIntegrator.h"
#include <ranges>

using OpenMM::ContextImpl;

namespace GridBodyPlugin {

namespace {

/**
 * The number of steps between synchronizations, which report overflows and let the kernel resize its lists.
 */
constexpr int StepsPerSynchronize = 250;

} // namespace

GridBodyForceImpl::GridBodyForceImpl(const GridBodyForce& owner)
    : owner(owner), gridGridGroup(owner.getGridGridForceGroup() < 0 ? owner.getForceGroup()
                                                                    : owner.getGridGridForceGroup()) {
    forceGroup = owner.getForceGroup();
}

void GridBodyForceImpl::initialize(ContextImpl& context) {
    model = std::make_shared<const ForceModel>(owner, context.getSystem());
    // A CustomIntegrator need not call updateContextState(), where other integrators are checked.
    if (const auto* custom = dynamic_cast<const OpenMM::CustomIntegrator*>(&context.getIntegrator());
        custom != nullptr && custom->getNumComputations() > 0)
        model->validateBodyConstraints(context.getSystem());
    kernel = context.getPlatform().createKernel(CalcGridBodyForceKernel::Name(), context);
    getKernel().setModel(model);
}

void GridBodyForceImpl::updateContextState(ContextImpl& context, bool& /*forcesInvalid*/) {
    if (!isRigidStep && !hasValidConstraints) {
        model->validateBodyConstraints(context.getSystem());
        hasValidConstraints = true;
    }
    currentStep = context.getStepCount();
}

void GridBodyForceImpl::validateCompleteBodies(ContextImpl& context) const {
    if (!model->periodic || model->bodies.empty())
        return;
    std::vector<Vec3> positions;
    context.getPositions(positions);
    const Matrix3 box = getBox(context);
    for (size_t index = 0; index < model->bodies.size(); index++) {
        const ForceModel::Member& body = model->bodies[index];
        if (unwrapBody(model->shapes[body.shape], body.particles, box, positions) == SplitStatus::Unwrapped)
            throwException("Body ", index,
                           " is split across the periodic boundary. Set positions in which each body ",
                           "is complete, or use a rigid integrator, which unwraps bodies.");
    }
}

double GridBodyForceImpl::calcForcesAndEnergy(ContextImpl& context, bool /*includeForces*/,
                                              bool includeEnergy, int groups) {
    const bool siteTerms = (groups >> gridGridGroup & 1) != 0;
    const bool particleTerms = (groups >> forceGroup & 1) != 0 && !model->particleSets.empty();
    if (!siteTerms && !particleTerms)
        return 0;
    model->validateBox(getBox(context));
    const bool withinStep = !includeEnergy && context.getStepCount() == currentStep;
    if (!withinStep && !hasRigidIntegrator)
        validateCompleteBodies(context);
    const double energy =
        getKernel().execute(context, {.siteTerms = siteTerms,
                                      .particleTerms = particleTerms,
                                      .includeEnergy = includeEnergy,
                                      .byKey = std::exchange(isBreakdownRequested, false),
                                      .overflowPolicy = withinStep && isRigidStep ? OverflowPolicy::Propagate
                                                                                  : OverflowPolicy::Report});
    countEvaluations(withinStep ? 1 : evaluationsUntilSynchronize);
    return energy;
}

int GridBodyForceImpl::prepareExternalEvaluations(ContextImpl& context) const {
    model->validateBox(getBox(context));
    return evaluationsUntilSynchronize;
}

EnergyBreakdown GridBodyForceImpl::computeBreakdown(ContextImpl& context) {
    isBreakdownRequested = true;
    context.calcForcesAndEnergy(true, true, getGroups());
    return getKernel().getBreakdown();
}

CalcGridBodyForceKernel& GridBodyForceImpl::getKernel() {
    return kernel.getAs<CalcGridBodyForceKernel>();
}

void GridBodyForceImpl::countEvaluations(int count) {
    evaluationsUntilSynchronize -= count;
    if (evaluationsUntilSynchronize > 0)
        return;
    evaluationsUntilSynchronize = StepsPerSynchronize;
    getKernel().synchronize();
}

std::map<std::string, double> GridBodyForceImpl::getDefaultParameters() {
    return model->globalDefaults;
}

std::vector<std::string> GridBodyForceImpl::getKernelNames() {
    return {CalcGridBodyForceKernel::Name()};
}

std::vector<std::pair<int, int>> GridBodyForceImpl::getBondedParticles() const {
    // A barostat may ask before this force is initialized, so this reads the owner and not the model.
    std::vector<std::pair<int, int>> bonds;
    for (int i = 0; i < owner.getNumBodies(); i++) {
        const std::vector<int>& particles = owner.getBodyParameters(i).particles;
        for (size_t j = 1; j < particles.size(); j++)
            bonds.emplace_back(particles[j - 1], particles[j]);
    }
    return bonds;
}

void GridBodyForceImpl::updateParametersInContext(ContextImpl& context) {
    auto updated = std::make_shared<const ForceModel>(owner, context.getSystem(), model.get());
    if (updated->bodies.size() != model->bodies.size())
        throwException("GridBodyForce: the number of bodies changed from ", model->bodies.size(), " to ",
                       updated->bodies.size(), ", which requires Context.reinitialize().");
    for (size_t i = 0; i < model->bodies.size(); i++)
        if (updated->bodies[i].particles != model->bodies[i].particles)
            throwException("Body ", i, ": the particles changed, which requires Context.reinitialize().");
    if (updated->derivativeNames != model->derivativeNames ||
        !std::ranges::equal(std::views::keys(model->globalDefaults),
                            std::views::keys(updated->globalDefaults)))
        throwException("GridBodyForce: the global parameters or derivatives changed, which requires "
                       "Context.reinitialize().");
    try {
        getKernel().setModel(updated);
    } catch (const OpenMM::OpenMMException&) {
        getKernel().setModel(model);
        throw;
    }
    model = std::move(updated);
    hasValidConstraints = false;
    evaluationsUntilSynchronize = 1;
    context.systemChanged();
}

} // namespace GridBodyPlugin
