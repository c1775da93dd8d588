#pragma once

#include "gridbody/BodyType.h"
#include "openmm/System.h"

// The particles, constraints and virtual sites that make up a frame in a System.

namespace GridBodyPlugin {

/** Append a type's four frame particles, and return their indices. */
std::vector<int> addFrameParticles(OpenMM::System& system, const BodyType& type, bool constrained);

/** Make a particle a massless virtual site of a frame, at given body-frame coordinates. */
void attachVirtualSite(OpenMM::System& system, int particle, const Vec3& coordinates,
                       const std::vector<int>& frame, const std::vector<Vec3>& frameCoordinates);

} // namespace GridBodyPlugin
