#pragma once

#include "gridbody/internal/force/BodyList.h"

namespace GridBodyPlugin {

class RigidIntegrator;

/** Return the Context's current integrator, also within a CompoundIntegrator, or null if it is not rigid. */
const RigidIntegrator* findRigidIntegrator(OpenMM::ContextImpl& context);

/** The bodies of a System, which share no particle, and its free particles. */
struct RigidModel : BodyList {
    struct FreeParticle {
        int index;
        double mass;
        /** The mobility, or a negative value if no force specifies one. */
        double mobility;
    };

    RigidModel(ForceModels forceModels, const OpenMM::System& system, bool includeFlexible = true);

    int numParticles;
    bool periodic;
    bool hasVirtualSites = false;
    bool hasBarostat = false;
    /** The massive particles outside bodies. */
    std::vector<FreeParticle> freeParticles;
    /** The number of constraints between free particles. Rigid motion satisfies those inside bodies. */
    int numFreeConstraints = 0;
};

} // namespace GridBodyPlugin
