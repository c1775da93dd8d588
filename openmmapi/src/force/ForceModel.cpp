#include "gridbody/internal/force/ForceModel.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/SystemQueries.h"

namespace GridBodyPlugin {

namespace {

void validateFrame(int index, const BodyShape& shape, const BodyType& type) {
    if (std::abs(shape.mass / type.getMass() - 1) > 1e-6 ||
        !shape.getInertia().isApprox(toEigen(type.getInertia()), 1e-3))
        throwException("Body ", index, ": the frame particles have a mass of ", shape.mass,
                       " and moments of inertia ", toVec3(shape.moments), ", but must have the mass (",
                       type.getMass(), ") and inertia of the ",
                       "body type. Add the particles with addFrameBodies().");
}

EnergyModel::Population getPopulation(const GridBodyForce& force, const OpenMM::System& system) {
    EnergyModel::Population population{.numParticles = system.getNumParticles(),
                                       .numReplicas = force.getNumReplicas(),
                                       .periodic = isPeriodic(system)};
    for (int i = 0; i < force.getNumBodies(); i++)
        population.bodyTypes.push_back(force.getBodyParameters(i).type);
    return population;
}

} // namespace

ForceModel::ForceModel(const GridBodyForce& force, const OpenMM::System& system, const ForceModel* previous)
    : EnergyModel(force, getPopulation(force, system), previous) {
    addBodies(force, system);
    addMobilities(force, system.getNumParticles());
    validateKeys(force);
}

void ForceModel::addBodies(const GridBodyForce& force, const OpenMM::System& system) {
    std::map<std::vector<double>, int> shapeIndices;
    std::vector<double> masses;
    std::vector<Vec3> coordinates;
    std::vector<double> signature;
    for (int i = 0; i < force.getNumBodies(); i++) {
        const Body& body = force.getBodyParameters(i);
        std::vector<int> members;
        masses.clear();
        coordinates.clear();
        signature.clear();
        for (size_t j = 0; j < body.particles.size(); j++) {
            const int particle = body.particles[j];
            requireIndex(particle, system.getNumParticles(), "Body ", i, ": a particle");
            if (numReplicas > 1 && getReplicaStartOfParticle(particle) != getReplicaStartOfBody(i))
                throwException("Body ", i, " is in replica ", i / bodiesPerReplica, " and its particle ",
                               particle, " is in replica ", particle / particlesPerReplica,
                               "; both must be in the same replica.");
            if (system.isVirtualSite(particle))
                continue;
            members.push_back(particle);
            const double mass = masses.emplace_back(system.getParticleMass(particle));
            const Vec3& point = coordinates.emplace_back(body.coordinates[j]);
            signature.insert(signature.end(), {mass, point[0], point[1], point[2]});
        }
        const auto [entry, isNew] = shapeIndices.try_emplace(signature, shapes.size());
        if (isNew)
            shapes.emplace_back(masses, coordinates, formatMessage("Body ", i));
        if (body.makeup == BodyMakeup::Frame)
            validateFrame(i, shapes[entry->second], types[body.type].definition);
        bodies.push_back({entry->second, std::move(members), body.makeup});
    }
}

void ForceModel::addMobilities(const GridBodyForce& force, int numParticles) {
    for (int i = 0; i < force.getNumParticleDiffusions(); i++) {
        particleDiffusions.push_back(force.getParticleDiffusionParameters(i));
        for (const int particle : particleDiffusions.back().particles)
            requireIndex(particle, numParticles, "Particle diffusion ", i, ": a particle");
    }
    for (int i = 0; i < force.getNumParticleFrictions(); i++) {
        particleFrictions.push_back(force.getParticleFrictionParameters(i));
        for (const int particle : particleFrictions.back().particles)
            requireIndex(particle, numParticles, "Particle friction ", i, ": a particle");
    }
}

void ForceModel::validateBodyConstraints(const OpenMM::System& system) const {
    const ConstrainedPairs constrained(system);
    for (size_t index = 0; index < bodies.size(); index++) {
        if (bodies[index].makeup == BodyMakeup::FlexibleAtoms)
            continue;
        if (const auto pair = constrained.findUnconstrainedPair(bodies[index].particles))
            throwException("Body ", index, ": particles ", pair->first, " and ", pair->second,
                           " have no constraint. Use a rigid integrator, such as RigidBrownianIntegrator or ",
                           "RigidLangevinIntegrator, or add the bodies with constrained=True. (Inside a ",
                           "CustomCVForce or ATMForce, bodies can be nested one level deep only.)");
    }
}

} // namespace GridBodyPlugin
