#pragma once

#include "gridbody/internal/dynamics/StepPlan.h"

// Velocities and kinetic energy of rigid motion, computed on the host for all platforms.

namespace GridBodyPlugin {

/** Project the velocities of each body's particles onto the rigid motion that its pins allow. */
void projectOntoRigidMotion(const StepPlan& plan, const std::vector<Vec3>& positions,
                            std::vector<Vec3>& velocities);

/**
 * Compute the kinetic energy of the bodies' rigid motion and of the free particles. For the Verlet
 * integrator it is evaluated at the time of the positions.
 *
 * @param groups  the integrator's force groups
 */
double computeRigidKineticEnergy(const StepPlan& plan, OpenMM::ContextImpl& context, int groups);

/**
 * Gives the overdamped part of each molecule a kinetic energy of exactly kT/2 along each axis. Brownian steps
 * ignore velocities, but OpenMM's barostats take the ideal-gas term of the pressure from them.
 */
class IdealGasVelocities {
public:
    /** Set the Context's velocities, unless they are already those of the bath temperature. */
    void update(const RigidModel& model, const StepSettings& settings, OpenMM::ContextImpl& context);
    /** Report that the Context's velocities have changed. */
    void invalidate() { assignedTemperature.reset(); }

private:
    std::optional<double> assignedTemperature;
    /** Setting velocities notifies the integrator, which calls update() again. */
    bool isUpdating = false;
};

/** Count the degrees of freedom that have kinetic energy. */
int countDegreesOfFreedom(const StepPlan& plan, const OpenMM::System& system);

} // namespace GridBodyPlugin
