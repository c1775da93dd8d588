#pragma once

#include "DriftHistory.h"
#include "GridSampler.h"
#include "gridbody/internal/dynamics/StepKernel.h"

namespace GridBodyPlugin {

/**
 * The motion of single bodies and particles in one step, in double precision. Thread-safe for distinct
 * indices.
 */
class HostStep {
public:
    using Failure = IntegrateRigidStepKernel::Failure;

    /** A body's pose at the start of the step, and the total lab-frame wrench about its center of mass. */
    struct LoadedBody {
        int index;
        BodyFit fit;
        Wrench wrench;
    };

    HostStep(const StepPlan& plan, OpenMM::ContextImpl& context, std::optional<Failure>& failure,
             DriftHistory& driftHistory);

    long long getStepCount() const { return stepCount; }

    /** Fit a body and sum its forces. If a force or position is invalid, record a failure instead. */
    std::optional<LoadedBody> gatherWrench(int index);
    /** Compute a Brownian step's translation and rotation vector, in the principal frame. */
    Vector6d computeDisplacement(const LoadedBody& body) const;
    /** Apply a Brownian displacement, and store the positions of the body's particles. */
    void updatePose(const LoadedBody& body, const Vector6d& displacement);
    /** Take an inertial step of a body, and store its particles' positions and velocities. */
    void propagateBody(const LoadedBody& body);

    /** Return whether a particle's force and position are valid, and record a failure if not. */
    bool validateParticle(int particle);
    /** Apply the force to the velocity of an inertial particle. */
    void kickParticle(const StepPlan::ParticleStep& free);
    /** Compute a particle's displacement after the kick, and update its velocity but not its position. */
    Vec3 computeParticleDisplacement(const StepPlan::ParticleStep& free, const Vec3& noise);

    std::vector<Vec3>&positions, &velocities;

private:
    /** The heat bath at one point. */
    struct Bath {
        double kT;
        /** The factor on mobility. */
        Sample scale;
    };

    const StepPlan::Motion& getMotion(int index) const { return plan.motions[plan.bodies[index].motion]; }
    void recordFailure(bool isBody, int index);
    void storePositions(int index, const BodyFit& pose);
    Bath sampleBath(const Vector3d& point, int diffusionGrid) const;
    Bath sampleBodyBath(int index, const BodyFit& pose) const;
    Vector6d drawBodyNoise(int index, const BodyFit& pose) const;
    double applyOrnsteinUhlenbeck(double value, double noise, double exponent) const;
    void thermalizeBody(int index, const BodyFit& pose, Wrench& momentum) const;
    Vector3d getAxisFactors(const StepPlan::ParticleStep& free) const;
    Vec3 diffuseParticle(const StepPlan::ParticleStep& free, const Vec3& noise) const;
    Vec3 propagateParticle(const StepPlan::ParticleStep& free, const Vec3& noise);

    const std::vector<Vec3>& forces;
    const StepPlan& plan;
    const StepSettings& settings;
    double dt;
    long long stepCount;
    std::optional<Failure>& failure;
    std::mutex failureMutex;
    DriftHistory& driftHistory;
    std::optional<FieldSampler> temperatureField;
    std::vector<FieldSampler> diffusionFields;
};

} // namespace GridBodyPlugin
