#pragma once

#include "gridbody/FixedGrid.h"
#include <map>

namespace GridBodyPlugin {

/** The equation of motion of a rigid integrator. */
enum class Dynamics { Brownian, Langevin, Verlet };

/** The pins and the external load of one body. */
struct BodyControl {
    /** Whether the center of mass is fixed. */
    bool pinPosition = false;
    /** Whether the orientation is fixed. */
    bool pinOrientation = false;
    /** A constant lab-frame force on the center of mass, in kJ/mol/nm. */
    Vec3 force;
    /** A constant lab-frame torque, in kJ/mol. */
    Vec3 torque;
};

/** A factor on mobility that depends on position. Its values must be positive. */
struct DiffusionGrid : FixedGrid {
    /** Create a diffusion grid that applies to all bodies and particles. */
    explicit DiffusionGrid(const FixedGrid& field) : FixedGrid(field) {}

    /**
     * The indices of the bodies and particles that the grid applies to. If both are empty, it applies to all.
     */
    std::vector<int> bodies, particles;
    /** Additional factors along the lab axes. Unless all are 1, the grid applies to particles only. */
    Vec3 axisFactors{1, 1, 1};
};

/** All the settings of a rigid integrator. */
struct StepSettings {
    /** Get the equation of motion of bodies. */
    Dynamics getBodyDynamics() const { return overdampedBodies ? Dynamics::Brownian : dynamics; }
    /** Get the equation of motion of free particles. */
    Dynamics getParticleDynamics() const { return overdampedParticles ? Dynamics::Brownian : dynamics; }

    Dynamics dynamics = Dynamics::Brownian;
    bool overdampedBodies = false, overdampedParticles = false;
    double stepSize = 0;
    double temperature = 0;
    double friction = 1;
    /** The seed in use, which is never 0. */
    int seed = 1;
    /** The second word of the noise key. It increases whenever a step count would be used again. */
    int noiseEpoch = 0;
    bool validatesStepSize = true;
    bool correctsDiffusion = true;
    int slowGroups = 0, slowInterval = 1;
    std::map<int, BodyControl> controls;
    std::optional<FixedGrid> temperatureGrid;
    bool temperatureGridActsOnBodies = true;
    std::vector<DiffusionGrid> diffusionGrids;
};

} // namespace GridBodyPlugin
