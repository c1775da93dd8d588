#include "gridbody/PoseEvaluator.h"
#include "gridbody/internal/PoseChecks.h"
#include "gridbody/internal/force/ForceKernels.h"
#include "gridbody/internal/force/SystemQueries.h"
#include "openmm/VerletIntegrator.h"

namespace GridBodyPlugin {

namespace {

static_assert(PoseEvaluator::SaturatedEnergy == ForceLimit);

/** Copy the parts of a force that do not refer to a System. */
GridBodyForce copyEnergyTerms(const GridBodyForce& source) {
    GridBodyForce force;
    for (int i = 0; i < source.getNumBodyTypes(); i++)
        force.addBodyType(source.getBodyType(i));
    for (int i = 0; i < source.getNumFixedPotentials(); i++)
        force.addFixedPotential(source.getFixedPotentialParameters(i));
    for (int i = 0; i < source.getNumGlobalParameters(); i++)
        force.addGlobalParameter(source.getGlobalParameterName(i), source.getGlobalParameterDefaultValue(i));
    for (const std::string& key : listKeysOfBodiesAndFields(source))
        force.setInteraction(key, source.getInteraction(key));
    return force;
}

} // namespace

struct PoseEvaluator::Impl {
    void selectModel(int replicaCount) {
        if (model && model->numReplicas == replicaCount && model->periodic == isPeriodic)
            return;
        EnergyModel::Population population{.numReplicas = replicaCount, .periodic = isPeriodic};
        for (int replica = 0; replica < replicaCount; replica++)
            population.bodyTypes.insert(population.bodyTypes.end(), bodyTypes.begin(), bodyTypes.end());
        // If the kernel rejects the model, the next call must set it again.
        const auto previous = std::exchange(model, nullptr);
        auto newModel = std::make_shared<const EnergyModel>(force, std::move(population), previous.get());
        kernel.getAs<EvaluatePosesKernel>().setModel(newModel);
        model = std::move(newModel);
    }

    GridBodyForce force;
    std::vector<int> bodyTypes;
    std::map<std::string, double> parameters;
    bool isPeriodic = false;
    std::shared_ptr<const EnergyModel> model;
    /** It is kept between calls, because allocating a large batch again causes page faults. */
    std::vector<BodyPose> poses;
    // OpenMM gives access to a device and to its threads only through a Context, which needs one particle.
    OpenMM::System system;
    OpenMM::VerletIntegrator integrator{1};
    std::unique_ptr<OpenMM::Context> context;
    OpenMM::Kernel kernel;
};

PoseEvaluator::PoseEvaluator(const GridBodyForce& force, const std::vector<int>& bodyTypes,
                             OpenMM::Platform& platform, const std::map<std::string, std::string>& properties)
    : impl(std::make_unique<Impl>()) {
    if (bodyTypes.empty())
        throwException("PoseEvaluator: bodyTypes must list at least one body, got none.");
    for (const int type : bodyTypes)
        requireIndex(type, force.getNumBodyTypes(), "PoseEvaluator: bodyTypes");
    validateKeys(force);
    impl->force = copyEnergyTerms(force);
    impl->bodyTypes = bodyTypes;
    impl->system.addParticle(1);
    // A GPU Context accepts a triclinic box only if it was created with one.
    impl->system.setDefaultPeriodicBoxVectors({2, 0, 0}, {0.5, 2, 0}, {0, 0, 2});
    impl->context = std::make_unique<OpenMM::Context>(impl->system, impl->integrator, platform, properties);
    impl->kernel = platform.createKernel(EvaluatePosesKernel::Name(), getContextImpl(*impl->context));
    impl->selectModel(1);
    impl->parameters = impl->model->globalDefaults;
}

PoseEvaluator::~PoseEvaluator() = default;

void PoseEvaluator::setPeriodicBox(const Matrix3& box) {
    impl->context->setPeriodicBoxVectors(box[0], box[1], box[2]);
    impl->isPeriodic = true;
}

void PoseEvaluator::setParameter(const std::string& name, double value) {
    if (!impl->parameters.contains(name))
        throwException("PoseEvaluator: name must be a global parameter of the force, got '", name, "'.");
    requireFinite("PoseEvaluator: parameter '" + name + "'", value);
    impl->parameters[name] = value;
}

PoseEvaluation PoseEvaluator::evaluate(const std::vector<Vec3>& positions,
                                       const std::vector<Matrix3>& rotations, bool includeForces,
                                       bool allowOverflow) {
    const size_t bodiesPerReplica = impl->bodyTypes.size();
    if (rotations.size() != positions.size() || positions.size() % bodiesPerReplica != 0 ||
        positions.size() > GridBodyForce::MaxBodies)
        throwException("PoseEvaluator: positions and rotations must have the same length, a multiple of ",
                       bodiesPerReplica, " and at most ", GridBodyForce::MaxBodies, ", got ",
                       positions.size(), " and ", rotations.size(), ".");
    PoseEvaluation evaluation;
    if (positions.empty())
        return evaluation;
    validatePoses("PoseEvaluator", positions, rotations);
    std::vector<BodyPose>& poses = impl->poses;
    poses.resize(positions.size());
    for (size_t i = 0; i < positions.size(); i++)
        poses[i] = {toEigen(positions[i]), toEigen(rotations[i])};
    OpenMM::ContextImpl& context = getContextImpl(*impl->context);
    impl->selectModel(static_cast<int>(poses.size() / bodiesPerReplica));
    impl->model->validateBox(getBox(context));
    const std::vector<BodyLoad> loads =
        impl->kernel.getAs<EvaluatePosesKernel>().execute(context, poses, impl->parameters);

    evaluation.energies.resize(impl->model->numReplicas);
    for (size_t body = 0; body < loads.size(); body++) {
        const BodyLoad& load = loads[body];
        evaluation.energies[body / bodiesPerReplica] += load.hasOverflow ? INFINITY : load.energy;
        if (!includeForces)
            continue;
        if (load.hasOverflow && !allowOverflow)
            throwException(describeOverflow("Body", static_cast<int>(body)));
        evaluation.forces.push_back(load.hasOverflow ? Vec3() : toVec3(load.wrench.force));
        evaluation.torques.push_back(load.hasOverflow ? Vec3() : toVec3(load.wrench.torque));
    }
    for (double& energy : evaluation.energies)
        energy = std::min(energy, SaturatedEnergy);
    return evaluation;
}

} // namespace GridBodyPlugin
