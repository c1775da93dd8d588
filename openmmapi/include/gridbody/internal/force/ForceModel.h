#pragma once

#include "gridbody/internal/BodyShape.h"
#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** A GridBodyForce in a System: its energy model, and the particles that define the pose of each body. */
struct ForceModel : EnergyModel {
    struct Member {
        int shape;
        /** Virtual sites are omitted, because OpenMM positions them. */
        std::vector<int> particles;
        BodyMakeup makeup;
    };

    /** @param previous  the model that this one replaces */
    ForceModel(const GridBodyForce& force, const OpenMM::System& system,
               const ForceModel* previous = nullptr);

    /** Throw unless constraints keep each rigid body rigid, as OpenMM's integrators require. */
    void validateBodyConstraints(const OpenMM::System& system) const;

    std::vector<BodyShape> shapes;
    std::vector<Member> bodies;
    std::vector<ParticleDiffusion> particleDiffusions;
    std::vector<ParticleFriction> particleFrictions;

private:
    void addBodies(const GridBodyForce& force, const OpenMM::System& system);
    void addMobilities(const GridBodyForce& force, int numParticles);
};

} // namespace GridBodyPlugin
