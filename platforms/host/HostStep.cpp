#include "HostStep.h"
#include "ForceAccumulator.h"
#include "Noise.h"
#include "PlatformData.h"

namespace GridBodyPlugin {

namespace {

Vector6d toPrincipalFrame(const BodyFit& pose, const Wrench& wrench) {
    return (Vector6d() << pose.axes.transpose() * wrench.force, pose.axes.transpose() * wrench.torque)
        .finished();
}

/**
 * Propagate a free body. The rotor's energy is split into that of a sphere with the middle moment and the
 * excess about each of the two other axes. Each part has an exact flow that keeps the lab-frame angular
 * momentum.
 */
void propagateFreeBody(BodyFit& pose, const BodyShape& shape, const Wrench& momentum, double time) {
    pose.center += momentum.force * time / shape.mass;
    for (const auto& [axis, fraction] : {std::pair(0, 0.5), {2, 1.0}, {0, 0.5}}) {
        const double rate =
            pose.axes.col(axis).dot(momentum.torque) * (1 / shape.moments[axis] - 1 / shape.moments[1]);
        pose.axes *= createRotation(Vector3d::Unit(axis) * rate * fraction * time);
    }
    pose.axes = createRotation(momentum.torque * time / shape.moments[1]) * pose.axes;
}

void applyPins(const StepPlan::Motion& motion, Wrench& momentum) {
    momentum.force *= motion.translates ? 1 : 0;
    momentum.torque *= motion.rotates ? 1 : 0;
}

} // namespace

HostStep::HostStep(const StepPlan& plan, OpenMM::ContextImpl& context, std::optional<Failure>& failure,
                   DriftHistory& driftHistory)
    : positions(*getReferenceData(context).positions), velocities(*getReferenceData(context).velocities),
      forces(*getReferenceData(context).forces), plan(plan), settings(plan.settings), dt(settings.stepSize),
      stepCount(getReferenceData(context).stepCount), failure(failure), driftHistory(driftHistory) {
    const auto box = plan.model->periodic ? std::optional(getBox(context)) : std::nullopt;
    if (settings.temperatureGrid)
        temperatureField.emplace(*settings.temperatureGrid, GridBodyForce::Linear, box);
    for (const DiffusionGrid& grid : settings.diffusionGrids)
        diffusionFields.emplace_back(grid, GridBodyForce::Linear, box);
}

/** Record the failure of the lowest body index, or else particle index, independent of thread order. */
void HostStep::recordFailure(bool isBody, int index) {
    const std::scoped_lock lock(failureMutex);
    if (!failure || (failure->isBody == isBody && index < failure->index))
        failure = Failure{stepCount, isBody, index};
}

std::optional<HostStep::LoadedBody> HostStep::gatherWrench(int index) {
    const BodyShape& shape = *getMotion(index).shape;
    const std::vector<int>& particles = *plan.model->bodies[index].particles;
    const BodyFit fit = shape.fit(particles, positions);
    const auto hasValidForce = [&](int particle) { return isWithinForceLimit(toEigen(forces[particle])); };
    if (!fit.center.allFinite() || !std::ranges::all_of(particles, hasValidForce)) {
        recordFailure(true, index);
        return std::nullopt;
    }
    Wrench wrench = shape.gather(fit, particles, forces, false);
    wrench.add(plan.getLoad(index));
    return LoadedBody{index, fit, wrench};
}

Vector6d HostStep::computeDisplacement(const LoadedBody& body) const {
    const auto& [index, pose, wrench] = body;
    const StepPlan::Motion& motion = getMotion(index);
    const Bath bath = sampleBodyBath(index, pose);
    const Vector6d scaledDrift = motion.noise * toPrincipalFrame(pose, wrench) *
                                 std::sqrt(bath.scale.value / (2 * plan.driftEnergyScale));
    if (scaledDrift.squaredNorm() > DriftRecordThreshold)
        driftHistory.addDrift(true, index, pose.axes * scaledDrift.head<3>(),
                              pose.axes * scaledDrift.tail<3>());
    Wrench drive{bath.kT * bath.scale.gradient};
    drive.add(wrench, bath.scale.value);
    return motion.response * toPrincipalFrame(pose, drive) +
           std::sqrt(bath.kT * bath.scale.value) * motion.noise * drawBodyNoise(index, pose);
}

void HostStep::updatePose(const LoadedBody& body, const Vector6d& displacement) {
    // Translating along the half-rotated axes supplies the drift that translation-rotation coupling needs in
    // order to sample the Boltzmann distribution.
    BodyFit pose = body.fit;
    const Matrix3d halfRotation = createRotation(displacement.tail<3>() / 2);
    pose.center += pose.axes * halfRotation * displacement.head<3>();
    pose.axes *= halfRotation * halfRotation;
    storePositions(body.index, pose);
}

void HostStep::propagateBody(const LoadedBody& body) {
    const StepPlan::Motion& motion = getMotion(body.index);
    const BodyShape& shape = *motion.shape;
    const std::vector<int>& particles = *plan.model->bodies[body.index].particles;
    BodyFit pose = body.fit;
    Wrench momentum = shape.gather(pose, particles, velocities, true);
    momentum.add(body.wrench, dt);
    applyPins(motion, momentum);
    propagateFreeBody(pose, shape, momentum, dt / 2);
    if (settings.dynamics == Dynamics::Langevin)
        thermalizeBody(body.index, pose, momentum);
    propagateFreeBody(pose, shape, momentum, dt / 2);
    const Vector3d angularVelocity = (pose.axes.transpose() * momentum.torque).cwiseQuotient(shape.moments);
    for (size_t i = 0; i < particles.size(); i++)
        velocities[particles[i]] =
            toVec3(momentum.force / shape.mass + pose.axes * angularVelocity.cross(shape.offsets[i]));
    storePositions(body.index, pose);
}

void HostStep::storePositions(int index, const BodyFit& pose) {
    const StepPlan::Motion& motion = getMotion(index);
    const std::vector<int>& particles = *plan.model->bodies[index].particles;
    for (size_t i = 0; (motion.translates || motion.rotates) && i < particles.size(); i++)
        positions[particles[i]] = toVec3(pose.center + pose.axes * motion.shape->offsets[i]);
}

bool HostStep::validateParticle(int particle) {
    const bool isValid =
        isWithinForceLimit(toEigen(forces[particle])) && toEigen(positions[particle]).allFinite();
    if (!isValid)
        recordFailure(false, particle);
    return isValid;
}

void HostStep::kickParticle(const StepPlan::ParticleStep& free) {
    if (settings.getParticleDynamics() != Dynamics::Brownian)
        velocities[free.particle] += forces[free.particle] * (dt / free.mass);
}

Vec3 HostStep::computeParticleDisplacement(const StepPlan::ParticleStep& free, const Vec3& noise) {
    return settings.getParticleDynamics() == Dynamics::Brownian ? diffuseParticle(free, noise)
                                                                : propagateParticle(free, noise);
}

Vector6d HostStep::drawBodyNoise(int index, const BodyFit& pose) const {
    return toPrincipalFrame(pose, {drawNormalNoise(settings, stepCount, index, NoiseStream::BodyTranslation),
                                   drawNormalNoise(settings, stepCount, index, NoiseStream::BodyRotation)});
}

/** Apply an Ornstein-Uhlenbeck step to a value whose equilibrium variance is that of `noise`. */
double HostStep::applyOrnsteinUhlenbeck(double value, double noise, double exponent) const {
    if (exponent > plan.getCorrectionThreshold())
        return ((1 - exponent / 2) * value + std::sqrt(2 * exponent) * noise) / (1 + exponent / 2);
    return std::exp(-exponent) * value + std::sqrt(-std::expm1(-2 * exponent)) * noise;
}

HostStep::Bath HostStep::sampleBodyBath(int index, const BodyFit& pose) const {
    Bath bath = sampleBath(pose.center, plan.bodies[index].diffusionGrid);
    if (!settings.temperatureGridActsOnBodies)
        bath.kT = Boltzmann * settings.temperature;
    return bath;
}

HostStep::Bath HostStep::sampleBath(const Vector3d& point, int diffusionGrid) const {
    const double temperature = temperatureField ? (*temperatureField)(point).value : settings.temperature;
    return {Boltzmann * temperature, diffusionGrid < 0 ? Sample{1} : diffusionFields[diffusionGrid](point)};
}

void HostStep::thermalizeBody(int index, const BodyFit& pose, Wrench& momentum) const {
    const StepPlan::Motion& motion = getMotion(index);
    const Bath bath = sampleBodyBath(index, pose);
    const Vector6d rootMasses = motion.shape->getRootMasses();
    const Vector6d noise = std::sqrt(bath.kT) * motion.modes.transpose() * drawBodyNoise(index, pose);
    Vector6d amplitudes =
        motion.modes.transpose() * toPrincipalFrame(pose, momentum).cwiseQuotient(rootMasses);
    for (int mode = 0; mode < 6; mode++)
        amplitudes[mode] =
            applyOrnsteinUhlenbeck(amplitudes[mode], noise[mode], motion.rates[mode] * dt / bath.scale.value);
    const Vector6d result = (motion.modes * amplitudes).cwiseProduct(rootMasses);
    momentum = {pose.axes * result.head<3>(), pose.axes * result.tail<3>()};
    applyPins(motion, momentum);
}

Vector3d HostStep::getAxisFactors(const StepPlan::ParticleStep& free) const {
    return toEigen(free.diffusionGrid < 0 ? Vec3(1, 1, 1)
                                          : settings.diffusionGrids[free.diffusionGrid].axisFactors);
}

Vec3 HostStep::diffuseParticle(const StepPlan::ParticleStep& free, const Vec3& noise) const {
    const Bath bath = sampleBath(toEigen(positions[free.particle]), free.diffusionGrid);
    const Vector3d response = free.coefficient * dt * getAxisFactors(free);
    const Vector3d force = toEigen(forces[free.particle]);
    const Vector3d weights = response * (bath.scale.value / plan.driftEnergyScale);
    if (weights.dot(force.cwiseAbs2()) > DriftRecordThreshold)
        driftHistory.addDrift(false, free.particle, weights.cwiseSqrt().cwiseProduct(force),
                              Vector3d::Zero());
    return toVec3(response.cwiseProduct(bath.scale.value * force + bath.kT * bath.scale.gradient) +
                  (2 * bath.kT * bath.scale.value * response).cwiseSqrt().cwiseProduct(toEigen(noise)));
}

Vec3 HostStep::propagateParticle(const StepPlan::ParticleStep& free, const Vec3& noise) {
    Vec3& velocity = velocities[free.particle];
    const Vec3 firstHalf = velocity * dt / 2;
    if (settings.dynamics == Dynamics::Langevin) {
        const Bath bath = sampleBath(toEigen(positions[free.particle] + firstHalf), free.diffusionGrid);
        const Vec3 thermal = noise * std::sqrt(bath.kT / free.mass);
        for (int axis = 0; axis < 3; axis++)
            velocity[axis] = applyOrnsteinUhlenbeck(velocity[axis], thermal[axis],
                                                    free.coefficient * dt /
                                                        (bath.scale.value * getAxisFactors(free)[axis]));
    }
    return firstHalf + velocity * dt / 2;
}

} // namespace GridBodyPlugin
