#pragma once

#include "gridbody/StepSettings.h"
#include "openmm/Integrator.h"
#include "openmm/Kernel.h"
#include <memory>

namespace GridBodyPlugin {

class GridBodyForceImpl;
class IdealGasVelocities;
struct RigidModel;
struct StepPlan;
class StabilityMonitor;
class IntegrateRigidStepKernel;

/**
 * The base class of the rigid integrators. They move the bodies of the System's GridBodyForces as rigid
 * bodies, without constraints, and all other particles as point particles. Bodies are numbered as in
 * BodyState.
 *
 * Every step starts from the particles' positions and velocities, so a run that is restarted from a
 * checkpoint or a State continues the same trajectory. Changed settings apply from the next step.
 */
class RigidIntegrator : public OpenMM::Integrator {
public:
    /** Set the step size, in ps. */
    void setStepSize(double size) override;

    /** Get the pins and the external load (kJ/mol/nm and kJ/mol) of a body. The default is none. */
    BodyControl getBodyControl(int body) const;
    /**
     * Set the pins and the external load (kJ/mol/nm and kJ/mol) of a body. The energy and the forces that a
     * State reports exclude the load.
     */
    void setBodyControl(int body, const BodyControl& control);
    /** Get all controls that were set, by body index. */
    const std::map<int, BodyControl>& getBodyControls() const { return settings.controls; }

    /** Get the force groups that are evaluated only every few steps, as bit flags. */
    int getSlowForceGroups() const { return settings.slowGroups; }
    /** Get the number of steps between evaluations of the slow force groups. */
    int getSlowInterval() const { return settings.slowInterval; }
    /**
     * Evaluate some force groups only when the step count is a multiple of `interval`, and apply them
     * then with `interval` times their strength.
     */
    void setSlowForceGroups(int groups, int interval);

    /**
     * Count the Context's degrees of freedom, excluding pinned, constrained and removed ones.
     */
    int getNumDegreesOfFreedom();
    /** Compute the kinetic temperature, in kelvin. Brownian dynamics returns the bath temperature. */
    double computeSystemTemperature();

    /**
     * Advance the simulation. If a force is not finite or overflows, the run stops at that step with an
     * error that names the body or particle. It also stops if single precision cannot resolve the thermal
     * motion of a body or particle far from the origin, and if Brownian steps are unstable.
     */
    void step(int steps) override;

protected:
    RigidIntegrator(Dynamics dynamics, double stepSize);

    const StepSettings& getSettings() const { return settings; }
    /** Get the settings for modification, and invalidate the plan. */
    StepSettings& editSettings();

    /** Called before steps are taken, so that a thermal integrator does not reuse noise. */
    virtual void selectUnusedNoise() {}
    /** Called after steps were taken, also if they failed. */
    virtual void recordUsedNoise() {}

    void initialize(OpenMM::ContextImpl& context) override;
    void cleanup() override;
    std::vector<std::string> getKernelNames() override;
    void stateChanged(OpenMM::State::DataType changed) override;
    double computeKineticEnergy() override;
    bool kineticEnergyRequiresForce() const override { return settings.dynamics == Dynamics::Verlet; }
    std::vector<Vec3> getVelocitiesForTemperature(const OpenMM::System& system, double temperature,
                                                  int randomSeed) const override;

private:
    IntegrateRigidStepKernel& getKernel();
    /** Get the plan, after updating it and the kernel's copy if they are stale. */
    const StepPlan& getPlan();
    GridBodyForceImpl* findFusableForce();
    /** Take up to `maxStepCount` steps with the evaluator of the only force, and return how many it took. */
    int runFusedSteps(GridBodyForceImpl& force, int maxStepCount);
    void stepWithAllForces();
    void validatePositionRange(int steps);
    void throwOnFailure(int steps);
    void validateBodyShapes();
    void updateIdealGasVelocities();

    StepSettings settings;
    bool forcesMayHaveChanged = false;
    /** OpenMM checks that positions were set when it evaluates forces, which fused steps bypass. */
    bool hasPositions = false;
    /** Whether the velocities come from a step, and therefore are rigid motions. */
    bool velocitiesAreRigid = false;
    /** Whether a body did not fit its positions when they were set. The box may have been set later. */
    bool hasInconsistentBody = false;
    bool hasValidStepSize = false;
    std::shared_ptr<IdealGasVelocities> idealGasVelocities;
    std::shared_ptr<StabilityMonitor> stabilityMonitor;
    int stepsUntilRangeCheck = 0;
    std::vector<GridBodyForceImpl*> forceImpls;
    std::shared_ptr<const RigidModel> model;
    std::shared_ptr<const StepPlan> plan;
    OpenMM::Kernel kernel;
};

/**
 * Newtonian dynamics of rigid bodies and free particles: the leapfrog method, with a symplectic free rotor
 * that conserves angular momentum exactly.
 *
 * As in OpenMM's VerletIntegrator, velocities lag positions by half a step, and the kinetic energy that a
 * State reports is corrected for that.
 */
class RigidVerletIntegrator : public RigidIntegrator {
public:
    /** Create an integrator with a step size in ps. */
    explicit RigidVerletIntegrator(double stepSize) : RigidIntegrator(Dynamics::Verlet, stepSize) {}
};

} // namespace GridBodyPlugin
