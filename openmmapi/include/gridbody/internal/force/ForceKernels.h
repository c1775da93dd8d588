#pragma once

#include "gridbody/internal/force/ForceModel.h"
#include "openmm/KernelImpl.h"
#include <numeric>
#include <span>

// The energy kernels that each platform implements. Both delegate to the platform's pose evaluator.

namespace GridBodyPlugin {

/** The transformation lab = rotation * body + position. */
struct BodyPose {
    Vector3d position;
    Matrix3d rotation;
};

/** The result of an evaluation for one body. */
struct BodyLoad {
    /** The lab-frame force and torque about the body's position. */
    Wrench wrench;
    /** The body's share of the energy, as GridBodyForce::getEnergyByBody() defines it. */
    double energy = 0;
    /** Whether a sum reached ForceLimit or is not finite. The other members are then meaningless. */
    bool hasOverflow = false;
};

/** A force's energy, divided as GridBodyForce::getEnergyByKey() and getEnergyByBody() describe. */
struct EnergyBreakdown {
    double computeTotal() const { return std::accumulate(byKey.begin(), byKey.end(), 0.0); }

    std::vector<double> byKey, byBody;
};

/** How an evaluation treats a force that is not finite or reaches ForceLimit. */
enum class OverflowPolicy : std::uint8_t {
    /** Throw, in execute() or at the next synchronize(). */
    Report,
    /** The kernel may instead write a force beyond ForceLimit, which the caller must detect. */
    Propagate
};

struct EvaluationRequest {
    /** Whether to evaluate the body-body and body-fixed terms. */
    bool siteTerms = true;
    /** Whether to evaluate the particle-body and particle-fixed terms. */
    bool particleTerms = true;
    bool includeEnergy = false;
    /** Whether the energies of keys must stay separate, for getBreakdown(). */
    bool byKey = false;
    OverflowPolicy overflowPolicy = OverflowPolicy::Propagate;
};

/** Evaluates a GridBodyForce in a Context: from particles to poses, and from wrenches to particles. */
class CalcGridBodyForceKernel : public OpenMM::KernelImpl {
public:
    static const char* Name() { return "CalcGridBodyForce"; }
    explicit CalcGridBodyForceKernel(const OpenMM::Platform& platform) : KernelImpl(Name(), platform) {}

    /** Set the model. This is called before the first evaluation, and again for each update. */
    virtual void setModel(std::shared_ptr<const ForceModel> model) = 0;
    /** Add the forces to the Context. Return the energy, or add it to the platform's own sum. */
    virtual double execute(OpenMM::ContextImpl& context, const EvaluationRequest& request) = 0;
    /** Return the energies of the last execute(). Requires EvaluationRequest::byKey. */
    virtual EnergyBreakdown getBreakdown() = 0;
    /** Wait for an asynchronous device, and throw if it has recorded an overflow. */
    virtual void synchronize() {}
};

/** Evaluates poses that come from the host. The Context supplies only the device and the box. */
class EvaluatePosesKernel : public OpenMM::KernelImpl {
public:
    static const char* Name() { return "EvaluateGridBodyPoses"; }
    explicit EvaluatePosesKernel(const OpenMM::Platform& platform) : KernelImpl(Name(), platform) {}

    /**
     * Set the model. This is called before the first evaluation, and again when the number of replicas
     * changes.
     */
    virtual void setModel(std::shared_ptr<const EnergyModel> model) = 0;
    virtual std::vector<BodyLoad> execute(OpenMM::ContextImpl& context, std::span<const BodyPose> poses,
                                          const std::map<std::string, double>& parameters) = 0;
};

} // namespace GridBodyPlugin
