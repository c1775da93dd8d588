#include "gridbody/Replicas.h"
#include "gridbody/GridBodyForce.h"
#include "gridbody/RigidThermalIntegrator.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/SystemQueries.h"
#include "openmm/CompoundIntegrator.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

template <class Value>
void repeatValues(std::vector<Value>& values, int count) {
    const size_t size = values.size();
    values.resize(size * count);
    for (size_t i = size; i < values.size(); i++)
        values[i] = values[i - size];
}

void repeatIndices(std::vector<int>& indices, int count, int stride) {
    const size_t size = indices.size();
    indices.resize(size * count);
    for (size_t i = size; i < indices.size(); i++)
        indices[i] = indices[i - size] + stride;
}

void repeatParticleTables(GridBodyForce& force, int count, int particleCount) {
    for (int i = 0; i < force.getNumParticleSets(); i++) {
        ParticleSet set = force.getParticleSetParameters(i);
        repeatIndices(set.particles, count, particleCount);
        repeatValues(set.weights, count);
        for (auto& [name, values] : set.parameters)
            repeatValues(values, count);
        force.setParticleSetParameters(i, set);
    }
    for (int i = 0; i < force.getNumParticleDiffusions(); i++) {
        ParticleDiffusion entry = force.getParticleDiffusionParameters(i);
        repeatIndices(entry.particles, count, particleCount);
        repeatValues(entry.coefficients, count);
        force.setParticleDiffusionParameters(i, entry);
    }
    for (int i = 0; i < force.getNumParticleFrictions(); i++) {
        ParticleFriction entry = force.getParticleFrictionParameters(i);
        repeatIndices(entry.particles, count, particleCount);
        repeatValues(entry.rates, count);
        force.setParticleFrictionParameters(i, entry);
    }
}

std::unique_ptr<GridBodyForce> replicateForce(const GridBodyForce& source, int count, int particleCount) {
    const int bodyCount = source.getNumBodies();
    if (bodyCount > GridBodyForce::MaxBodies / count)
        throwException("replicateSystem: count is ", count, " with ", bodyCount,
                       " bodies in each replica; the limit is ", GridBodyForce::MaxBodies,
                       " bodies in total.");
    auto force = std::make_unique<GridBodyForce>(source);
    force->setNumReplicas(count * source.getNumReplicas());
    for (int replica = 1; replica < count; replica++) {
        for (int i = 0; i < bodyCount; i++) {
            Body body = source.getBodyParameters(i);
            for (int& particle : body.particles)
                particle += replica * particleCount;
            force->addBody(body);
        }
        for (int i = 0; i < source.getNumBodyExclusions(); i++) {
            const auto [a, b] = source.getBodyExclusionParameters(i);
            force->addBodyExclusion(a + replica * bodyCount, b + replica * bodyCount);
        }
        for (int i = 0; i < source.getNumParticleExclusions(); i++) {
            const auto [body, particle] = source.getParticleExclusionParameters(i);
            force->addParticleExclusion(body + replica * bodyCount, particle + replica * particleCount);
        }
    }
    repeatParticleTables(*force, count, particleCount);
    return force;
}

void replicateBodyControls(RigidIntegrator& integrator, int count, int bodyCount) {
    for (int body = 0; body < bodyCount; body++) {
        const BodyControl control = integrator.getBodyControl(body);
        if (control.pinPosition || control.pinOrientation || control.force != Vec3() ||
            control.torque != Vec3())
            for (int replica = 1; replica < count; replica++)
                integrator.setBodyControl(body + replica * bodyCount, control);
    }
}

void replicateDiffusionGrids(RigidThermalIntegrator& integrator, int count, int bodyCount,
                             int particleCount) {
    for (int i = 0; i < integrator.getNumDiffusionGrids(); i++) {
        DiffusionGrid grid = integrator.getDiffusionGridParameters(i);
        for (const int body : grid.bodies)
            requireIndex(body, bodyCount, "Diffusion grid ", i, ": a body");
        for (const int particle : grid.particles)
            requireIndex(particle, particleCount, "Diffusion grid ", i, ": a particle");
        repeatIndices(grid.bodies, count, bodyCount);
        repeatIndices(grid.particles, count, particleCount);
        integrator.setDiffusionGridParameters(i, grid);
    }
}

} // namespace

void replicateIntegratorSettings(OpenMM::Integrator& integrator, int count, int bodyCount,
                                 int particleCount) {
    requirePositive("replicateIntegratorSettings: count", count);
    if (std::min(bodyCount, particleCount) < 0 || std::max(bodyCount, particleCount) > INT_MAX / count)
        throwException("replicateIntegratorSettings: bodyCount and particleCount must be from 0 to ",
                       INT_MAX / count, " for ", count, " replicas, got ", bodyCount, " and ", particleCount,
                       ".");
    if (auto* compound = dynamic_cast<OpenMM::CompoundIntegrator*>(&integrator))
        for (int i = 0; i < compound->getNumIntegrators(); i++)
            replicateIntegratorSettings(compound->getIntegrator(i), count, bodyCount, particleCount);
    if (auto* rigid = dynamic_cast<RigidIntegrator*>(&integrator))
        replicateBodyControls(*rigid, count, bodyCount);
    if (auto* thermal = dynamic_cast<RigidThermalIntegrator*>(&integrator))
        replicateDiffusionGrids(*thermal, count, bodyCount, particleCount);
}

std::string findObstacleToReplicas(const OpenMM::System& system) {
    int bodyForceCount = 0;
    for (int i = 0; i < system.getNumForces(); i++) {
        const auto* force = dynamic_cast<const GridBodyForce*>(&system.getForce(i));
        if (force == nullptr)
            return formatMessage("force ", i, " (", system.getForce(i).getName(), ") is not a GridBodyForce");
        // Bodies are numbered force by force, so those of one replica would not be contiguous.
        if (force->getNumBodies() > 0 && ++bodyForceCount > 1)
            return formatMessage("force ", i, " is the second that has bodies");
    }
    for (int i = 0; i < system.getNumParticles(); i++)
        if (system.isVirtualSite(i))
            return formatMessage("particle ", i, " is a virtual site");
    return "";
}

void replicateSystem(const OpenMM::System& source, int count, OpenMM::System& target,
                     OpenMM::Integrator* integrator) {
    const int particleCount = source.getNumParticles();
    requirePositive("replicateSystem: count", count);
    if (const std::string reason = findObstacleToReplicas(source); !reason.empty())
        throwException("replicateSystem: replicas cannot share a Context, because ", reason,
                       ". Run them in turn.");
    if (target.getNumParticles() + target.getNumForces() != 0)
        throwException("replicateSystem: target must be empty, got ", target.getNumParticles(),
                       " particles and ", target.getNumForces(), " forces.");
    // OpenMM's arrays on a device hold 2 GiB at most, and take up to 32 bytes for each particle.
    if (particleCount > INT_MAX / 32 / count)
        throwException("replicateSystem: count is ", count, " with ", particleCount,
                       " particles in each replica; the limit is ", INT_MAX / 32, " particles in total.");
    std::vector<std::unique_ptr<GridBodyForce>> forces;
    forces.reserve(source.getNumForces());
    for (int i = 0; i < source.getNumForces(); i++)
        forces.push_back(
            replicateForce(dynamic_cast<const GridBodyForce&>(source.getForce(i)), count, particleCount));
    if (integrator != nullptr) {
        int bodyCount = 0;
        for (const auto& force : forces)
            bodyCount += force->getNumBodies() / count;
        replicateIntegratorSettings(*integrator, count, bodyCount, particleCount);
    }

    for (auto& force : forces)
        target.addForce(force.release());
    Matrix3 box;
    source.getDefaultPeriodicBoxVectors(box[0], box[1], box[2]);
    target.setDefaultPeriodicBoxVectors(box[0], box[1], box[2]);
    const auto constraints = listConstraints(source);
    for (int first = 0; first < count * particleCount; first += particleCount) {
        for (int i = 0; i < particleCount; i++)
            target.addParticle(source.getParticleMass(i));
        for (const auto& [a, b, distance] : constraints)
            target.addConstraint(first + a, first + b, distance);
    }
}

} // namespace GridBodyPlugin
