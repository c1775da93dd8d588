#pragma once

#include "openmm/Integrator.h"
#include "openmm/System.h"
#include <string>

namespace GridBodyPlugin {

/**
 * Return the reason why replicas of a System cannot share one Context, or an empty string if they can. A
 * GridBodyForce is the only force that keeps replicas from interacting.
 */
std::string findObstacleToReplicas(const OpenMM::System& system);

/**
 * Fill the empty System `target` with `count` consecutive replicas of `source`. They share grids and kernel
 * launches, never interact, and have independent noise under the rigid integrators.
 *
 * @param integrator  if not null, an integrator that was configured for `source` and will be used with
 *                    `target`. It is passed to replicateIntegratorSettings().
 */
void replicateSystem(const OpenMM::System& source, int count, OpenMM::System& target,
                     OpenMM::Integrator* integrator = nullptr);

/**
 * Apply the pins, loads and diffusion grids of the first replica to all `count` replicas. Call it once,
 * before creating the Context. It changes rigid integrators, including those in a CompoundIntegrator.
 *
 * @param bodyCount      the number of bodies in one replica
 * @param particleCount  the number of particles in one replica
 */
void replicateIntegratorSettings(OpenMM::Integrator& integrator, int count, int bodyCount, int particleCount);

} // namespace GridBodyPlugin
