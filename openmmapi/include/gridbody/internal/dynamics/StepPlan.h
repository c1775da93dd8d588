#pragma once

#include "gridbody/StepSettings.h"
#include "gridbody/internal/NoiseStream.h"
#include "gridbody/internal/dynamics/RigidModel.h"

namespace GridBodyPlugin {

/** The state-independent data of a step, computed once for all platforms. */
struct StepPlan {
    /**
     * The coefficients of bodies with equal kind and pins, in the principal frame about the center of mass.
     */
    struct Motion {
        const BodyShape* shape;
        bool translates, rotates;
        /**
         * For Brownian steps, the maps to a displacement from a wrench and from standard normal noise at kT =
         * 1.
         */
        Matrix6d response = Matrix6d::Zero(), noise = Matrix6d::Zero();
        /**
         * For Langevin steps, the columns are the directions of mass-weighted momentum that decay at
         * `rates`.
         */
        Matrix6d modes = Matrix6d::Zero();
        Vector6d rates = Vector6d::Zero();
    };
    struct BodyStep {
        int motion;
        /** An index into the settings' grids, or -1. */
        int diffusionGrid;
    };
    struct ParticleStep {
        int particle;
        int diffusionGrid;
        /** The mobility in Brownian dynamics, and otherwise the friction rate. */
        double coefficient;
        double mass;
    };

    StepPlan(std::shared_ptr<const RigidModel> rigidModel, StepSettings stepSettings);

    /** Get the external force and torque on a body. */
    Wrench getLoad(int body) const;
    /** Throw if single precision is too coarse, at these positions, for the thermal motion in one step. */
    void requireResolvedSteps(const std::vector<Vec3>& positions) const;
    /**
     * Get the friction rate times the step size above which a Langevin step attenuates velocities by
     * (1 - x/2) / (1 + x/2), which gives exact diffusion, in place of exp(-x). At 0.35 they differ by 1%.
     */
    double getCorrectionThreshold() const { return settings.correctsDiffusion ? 0.35 : INFINITY; }
    /** Get the factor on the slow forces in the step that starts at step count `step`. */
    int getSlowWeight(long long step) const {
        return step % settings.slowInterval == 0 ? settings.slowInterval : 0;
    }

    std::shared_ptr<const RigidModel> model;
    StepSettings settings;
    /** The highest kT of the bath, and at least 1 kJ/mol, so that a run at 0 K has a scale of drift too. */
    double stabilityKT = 1;
    /** The kT of StabilityMonitor.h. Slow forces act for several steps at once, and so does noise. */
    double driftEnergyScale = 1;
    std::vector<Motion> motions;
    std::vector<BodyStep> bodies;
    /** The free particles that can move. */
    std::vector<ParticleStep> particles;

private:
    void planBodies();
    void planParticles();
};

} // namespace GridBodyPlugin
