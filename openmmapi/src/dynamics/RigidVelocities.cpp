#include "gridbody/internal/dynamics/RigidVelocities.h"
#include "openmm/CMMotionRemover.h"

namespace GridBodyPlugin {

namespace {

/** Convert a momentum to the velocity and the principal-frame angular velocity. */
std::pair<Vector3d, Vector3d> toVelocity(const StepPlan::Motion& motion, const BodyFit& fit,
                                         const Wrench& momentum) {
    const Vector3d angularVelocity =
        (fit.axes.transpose() * momentum.torque).cwiseQuotient(motion.shape->moments);
    return {momentum.force / motion.shape->mass * (motion.translates ? 1 : 0),
            angularVelocity * (motion.rotates ? 1 : 0)};
}

/** The impulses on bodies' particles, and the velocities of free particles, after half a kick. */
struct HalfKick {
    HalfKick(const StepPlan& plan, OpenMM::ContextImpl& context, int groups, const std::vector<Vec3>& start)
        : impulses(start.size()), velocities(start) {
        const int slowGroups = groups & plan.settings.slowGroups;
        const int requestedGroups = context.getLastForceGroups();
        int currentGroups = requestedGroups;
        const auto addImpulse = [&](int kickGroups, double time) {
            if (std::exchange(currentGroups, kickGroups) != kickGroups)
                context.calcForcesAndEnergy(true, false, kickGroups);
            std::vector<Vec3> forces;
            std::vector<Vec3> shifted;
            context.getForces(forces);
            context.computeShiftedVelocities(time, shifted);
            for (size_t i = 0; i < start.size(); i++) {
                impulses[i] += forces[i] * time;
                velocities[i] += shifted[i] - start[i];
            }
        };
        const double halfStep = plan.settings.stepSize / 2;
        addImpulse(groups & ~slowGroups, halfStep);
        if (const int weight = plan.getSlowWeight(context.getStepCount()); slowGroups != 0 && weight != 0)
            addImpulse(slowGroups, weight * halfStep);
        // getState() is about to read the forces of the groups that it requested.
        if (currentGroups != requestedGroups)
            context.calcForcesAndEnergy(true, false, requestedGroups);
    }

    std::vector<Vec3> impulses, velocities;
};

void assignIdealGasVelocities(const RigidModel& model, const StepSettings& settings,
                              OpenMM::ContextImpl& context) {
    const bool hasOverdampedBodies = settings.getBodyDynamics() == Dynamics::Brownian;
    const bool hasOverdampedParticles = settings.getParticleDynamics() == Dynamics::Brownian;
    if (!hasOverdampedBodies && !hasOverdampedParticles)
        return;
    std::vector<bool> isOverdamped(model.numParticles, hasOverdampedBodies);
    for (const RigidModel::FreeParticle& free : model.freeParticles)
        isOverdamped[free.index] = hasOverdampedParticles;
    std::vector<Vec3> velocities;
    context.getVelocities(velocities);
    // Over any four molecules these signs cancel in the momentum and in the off-diagonal pressure.
    const std::array<Vec3, 4> signs{{{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}}};
    size_t count = 0;
    for (const std::vector<int>& molecule : context.getMolecules()) {
        double mass = 0;
        for (const int particle : molecule)
            mass += isOverdamped[particle] ? context.getSystem().getParticleMass(particle) : 0;
        if (mass == 0)
            continue;
        const Vec3 velocity = signs[count++ % 4] * std::sqrt(Boltzmann * settings.temperature / mass);
        for (const int particle : molecule)
            if (isOverdamped[particle])
                velocities[particle] = velocity;
    }
    context.setVelocities(velocities);
}

} // namespace

void projectOntoRigidMotion(const StepPlan& plan, const std::vector<Vec3>& positions,
                            std::vector<Vec3>& velocities) {
    for (size_t body = 0; body < plan.bodies.size(); body++) {
        const StepPlan::Motion& motion = plan.motions[plan.bodies[body].motion];
        const std::vector<int>& particles = *plan.model->bodies[body].particles;
        const BodyFit fit = motion.shape->fit(particles, positions);
        const auto [velocity, angularVelocity] =
            toVelocity(motion, fit, motion.shape->gather(fit, particles, velocities, true));
        for (size_t i = 0; i < particles.size(); i++)
            velocities[particles[i]] =
                toVec3(velocity + fit.axes * angularVelocity.cross(motion.shape->offsets[i]));
    }
}

void IdealGasVelocities::update(const RigidModel& model, const StepSettings& settings,
                                OpenMM::ContextImpl& context) {
    if (assignedTemperature == settings.temperature || isUpdating)
        return;
    isUpdating = true;
    assignIdealGasVelocities(model, settings, context);
    isUpdating = false;
    assignedTemperature = settings.temperature;
}

int countDegreesOfFreedom(const StepPlan& plan, const OpenMM::System& system) {
    int count = 0;
    if (!plan.settings.overdampedParticles)
        count += 3 * static_cast<int>(plan.particles.size()) - plan.model->numFreeConstraints;
    for (const StepPlan::BodyStep& body : plan.bodies)
        if (!plan.settings.overdampedBodies)
            count +=
                (plan.motions[body.motion].translates ? 3 : 0) + (plan.motions[body.motion].rotates ? 3 : 0);
    for (int i = 0; i < system.getNumForces(); i++)
        if (dynamic_cast<const OpenMM::CMMotionRemover*>(&system.getForce(i)) != nullptr)
            return count - 3;
    return count;
}

double computeRigidKineticEnergy(const StepPlan& plan, OpenMM::ContextImpl& context, int groups) {
    std::vector<Vec3> positions;
    std::vector<Vec3> velocities;
    context.getPositions(positions);
    context.getVelocities(velocities);
    std::optional<HalfKick> kick;
    if (plan.settings.dynamics == Dynamics::Verlet)
        kick.emplace(plan, context, groups, velocities);

    double sum = 0;
    for (int body = 0; !plan.settings.overdampedBodies && body < std::ssize(plan.bodies); body++) {
        const StepPlan::Motion& motion = plan.motions[plan.bodies[body].motion];
        const BodyShape& shape = *motion.shape;
        const std::vector<int>& particles = *plan.model->bodies[body].particles;
        const BodyFit fit = shape.fit(particles, positions);
        Wrench momentum = shape.gather(fit, particles, velocities, true);
        if (kick) {
            momentum.add(shape.gather(fit, particles, kick->impulses, false));
            momentum.add(plan.getLoad(body), plan.settings.stepSize / 2);
        }
        const auto [velocity, angularVelocity] = toVelocity(motion, fit, momentum);
        sum += shape.mass * velocity.squaredNorm() + shape.moments.dot(angularVelocity.cwiseAbs2());
    }
    for (const StepPlan::ParticleStep& free : plan.particles) {
        const Vec3& velocity = (kick ? kick->velocities : velocities)[free.particle];
        sum += plan.settings.overdampedParticles ? 0 : free.mass * velocity.dot(velocity);
    }
    return sum / 2;
}

} // namespace GridBodyPlugin
