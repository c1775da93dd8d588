#pragma once

#include "gridbody/internal/dynamics/RigidModel.h"

// Combinations of bodies with other parts of OpenMM that would give wrong results.

namespace GridBodyPlugin {

/** Get whether a barostat scales the centers of molecules. Returns nothing for any other force. */
std::optional<bool> getBarostatScalesMolecules(const OpenMM::Force& force);

/** Throw if a thermostat or barostat would treat the particles of a rigid body separately. */
void validateThermostatsAndBarostats(const BodyList& bodies, const OpenMM::System& system);

/**
 * Check the GridBodyForces inside the CustomCVForces and ATMForces of a Context, and return their models.
 * Such a force runs in an inner Context, where it cannot see the integrator, the constraints or other forces.
 */
ForceModels validateNestedForces(OpenMM::ContextImpl& context);

} // namespace GridBodyPlugin
