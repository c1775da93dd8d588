#include "HostStepKernel.h"
#include "PlatformData.h"

namespace GridBodyPlugin {

using ParticleStep = StepPlan::ParticleStep;

template <class Visit>
void HostStepKernel::forEachParticle(HostStep& step, bool needsNoise, Visit visit) const {
    runInParallel(threads, plan->particles.size(), 1500, 0.02, [&](size_t first, size_t end) {
        const auto particles = std::span(plan->particles).subspan(first, end - first);
        std::vector<Vec3> noise(particles.size());
        if (needsNoise && plan->settings.dynamics != Dynamics::Verlet)
            drawParticleNoise(plan->settings, step.getStepCount(), particles, noise);
        for (size_t i = 0; i < particles.size(); i++)
            if (step.validateParticle(particles[i].particle))
                visit(particles[i], noise[i]);
    });
}

void HostStepKernel::moveParticles(HostStep& step) const {
    forEachParticle(step, true, [&](const ParticleStep& free, const Vec3& noise) {
        step.kickParticle(free);
        step.positions[free.particle] += step.computeParticleDisplacement(free, noise);
    });
}

void HostStepKernel::moveConstrainedParticles(HostStep& step, OpenMM::ContextImpl& context,
                                              double tolerance) const {
    const bool isInertial = plan->settings.getParticleDynamics() != Dynamics::Brownian;
    auto& constraints = *getReferenceData(context).constraints;
    std::vector<double> inverseMasses(step.positions.size());
    for (int i = 0; i < std::ssize(inverseMasses); i++) {
        const double mass = context.getSystem().getParticleMass(i);
        inverseMasses[i] = mass == 0 ? 0 : 1 / mass;
    }
    forEachParticle(step, false,
                    [&](const ParticleStep& free, const Vec3& /*noise*/) { step.kickParticle(free); });
    if (isInertial)
        constraints.applyToVelocities(step.positions, step.velocities, inverseMasses, tolerance);
    std::vector<Vec3> proposed = step.positions;
    forEachParticle(step, true, [&](const ParticleStep& free, const Vec3& noise) {
        proposed[free.particle] += step.computeParticleDisplacement(free, noise);
    });
    std::vector<Vec3> solved = proposed;
    constraints.apply(step.positions, solved, inverseMasses, tolerance);
    forEachParticle(step, false, [&](const ParticleStep& free, const Vec3& /*noise*/) {
        const int particle = free.particle;
        step.positions[particle] = solved[particle];
        if (isInertial)
            step.velocities[particle] += (solved[particle] - proposed[particle]) / plan->settings.stepSize;
    });
}

void HostStepKernel::execute(OpenMM::ContextImpl& context, double constraintTolerance) {
    auto& data = getReferenceData(context);
    if (!failure) {
        driftHistory.startStep(*plan, driftClock);
        HostStep step(*plan, context, failure, driftHistory);
        const auto bodyCount = static_cast<int>(plan->bodies.size());
        if (plan->settings.getBodyDynamics() == Dynamics::Brownian)
            diffuseBodies(step, bodyCount);
        else
            forEachBody(bodyCount, [&](int index) {
                if (const auto body = step.gatherWrench(index))
                    step.propagateBody(*body);
            });
        if (plan->model->numFreeConstraints == 0)
            moveParticles(step);
        else
            moveConstrainedParticles(step, context, constraintTolerance);
        data.virtualSites->computePositions(context.getSystem(), *data.positions, data.periodicBoxVectors);
    }
    data.time += plan->settings.stepSize;
    data.stepCount++;
    advanceDriftClock();
}

void HostStepKernel::saveForces(OpenMM::ContextImpl& context) {
    savedForces = *getReferenceData(context).forces;
}

void HostStepKernel::addSavedForces(OpenMM::ContextImpl& context, int weight) {
    for (size_t i = 0; i < savedForces.size(); i++)
        (*getReferenceData(context).forces)[i] += savedForces[i] * weight;
}

double HostStepKernel::computeKineticEnergy(OpenMM::ContextImpl& context) {
    const std::vector<Vec3>& velocities = *getReferenceData(context).velocities;
    double sum = 0;
    for (int i = 0; i < std::ssize(velocities); i++)
        sum += context.getSystem().getParticleMass(i) * velocities[i].dot(velocities[i]);
    return sum / 2;
}

} // namespace GridBodyPlugin
