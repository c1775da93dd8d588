#include "gridbody/internal/dynamics/RigidModel.h"
#include "OpenMM.h"
#include "gridbody/RigidIntegrator.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/dynamics/SystemChecks.h"
#include <ranges>

namespace GridBodyPlugin {

namespace {

/** Find the body of each particle, or -1. Throws if two bodies share a particle. */
std::vector<int> findOwners(const BodyList& list, const OpenMM::System& system) {
    std::vector<int> owners(system.getNumParticles(), -1);
    for (size_t body = 0; body < list.bodies.size(); body++)
        for (const int particle : *list.bodies[body].particles) {
            if (owners[particle] >= 0)
                throwException(
                    "Particle ", particle, " belongs to bodies ", owners[particle], " and ", body,
                    "; rigid bodies cannot share particles. Forces that share a body must list the same ",
                    "particles in the same order, with the same coordinates and mobility.");
            owners[particle] = static_cast<int>(body);
        }
    return owners;
}

/** Find the mobility of each particle, or -1 where no force gives one. */
std::vector<double> findMobilities(const ForceModels& forces, const OpenMM::System& system) {
    std::vector<double> mobilities(system.getNumParticles(), -1);
    const auto assign = [&](int particle, double mobility) {
        if (mobilities[particle] >= 0 && mobilities[particle] != mobility)
            throwException("Particle ", particle,
                           " is given a diffusion coefficient or friction twice, with the ", "mobilities ",
                           mobilities[particle], " and ", mobility, ". Specify only one.");
        mobilities[particle] = mobility;
    };
    for (const auto& force : forces) {
        for (const ParticleDiffusion& entry : force->particleDiffusions)
            for (const auto& [particle, coefficient] : std::views::zip(entry.particles, entry.coefficients))
                assign(particle, coefficient / (Boltzmann * entry.temperature));
        for (const ParticleFriction& entry : force->particleFrictions)
            for (const auto& [particle, rate] : std::views::zip(entry.particles, entry.rates))
                assign(particle, 1 / (system.getParticleMass(particle) * rate));
    }
    return mobilities;
}

} // namespace

const RigidIntegrator* findRigidIntegrator(OpenMM::ContextImpl& context) {
    const OpenMM::Integrator* integrator = &context.getIntegrator();
    while (const auto* compound = dynamic_cast<const OpenMM::CompoundIntegrator*>(integrator))
        integrator = &compound->getIntegrator(compound->getCurrentIntegrator());
    return dynamic_cast<const RigidIntegrator*>(integrator);
}

RigidModel::RigidModel(ForceModels forceModels, const OpenMM::System& system, bool includeFlexible)
    : BodyList(std::move(forceModels), includeFlexible), numParticles(system.getNumParticles()),
      periodic(isPeriodic(system)) {
    const std::vector<int> owners = findOwners(*this, system);
    for (const auto& [a, b, distance] : listConstraints(system)) {
        if (owners[a] != owners[b])
            throwException("Body ", std::max(owners[a], owners[b]),
                           ": a constraint connects the body to an external particle (particles ", a, " and ",
                           b, "), which is not supported. Use a bond, or put both particles in the body.");
        numFreeConstraints += owners[a] < 0 && system.getParticleMass(a) != 0 ? 1 : 0;
    }
    validateThermostatsAndBarostats(*this, system);
    for (int i = 0; i < system.getNumForces(); i++)
        hasBarostat |= getBarostatScalesMolecules(system.getForce(i)).has_value();
    const std::vector<double> mobilities = findMobilities(forces, system);
    for (int particle = 0; particle < numParticles; particle++)
        if (owners[particle] < 0 && system.getParticleMass(particle) != 0)
            freeParticles.push_back({particle, system.getParticleMass(particle), mobilities[particle]});
        else if (system.isVirtualSite(particle))
            hasVirtualSites = true;
}

} // namespace GridBodyPlugin
