#pragma once

#include "gridbody/GridBodyForce.h"
#include "openmm/Kernel.h"
#include "openmm/internal/ForceImpl.h"

namespace GridBodyPlugin {

class CalcGridBodyForceKernel;
struct EnergyBreakdown;
struct ForceModel;

/** A GridBodyForce in one Context. */
class GridBodyForceImpl : public OpenMM::ForceImpl {
public:
    explicit GridBodyForceImpl(const GridBodyForce& owner);

    void initialize(OpenMM::ContextImpl& context) override;
    const GridBodyForce& getOwner() const override { return owner; }
    using ForceImpl::updateContextState;
    void updateContextState(OpenMM::ContextImpl& context, bool& forcesInvalid) override;
    double calcForcesAndEnergy(OpenMM::ContextImpl& context, bool includeForces, bool includeEnergy,
                               int groups) override;
    std::map<std::string, double> getDefaultParameters() override;
    std::vector<std::string> getKernelNames() override;
    std::vector<std::pair<int, int>> getBondedParticles() const override;

    void updateParametersInContext(OpenMM::ContextImpl& context);
    EnergyBreakdown computeBreakdown(OpenMM::ContextImpl& context);
    /** Get the force groups that this force is in, as bit flags. */
    int getGroups() const { return static_cast<int>(1U << forceGroup | 1U << gridGridGroup); }
    const std::shared_ptr<const ForceModel>& getModel() const { return model; }

    // For an integrator that moves bodies rigidly, unwraps them and detects overflows itself.

    /** Declare that the Context has such an integrator. */
    void setHasRigidIntegrator() { hasRigidIntegrator = true; }
    /** Set whether the calls that follow belong to one of its steps. */
    void setIsRigidStep(bool value) { isRigidStep = value; }
    /** Validate the box, and return how many evaluations may bypass calcForcesAndEnergy() now. */
    int prepareExternalEvaluations(OpenMM::ContextImpl& context) const;
    /** Count evaluations, and synchronize with the device when enough have passed. */
    void countEvaluations(int count);

private:
    CalcGridBodyForceKernel& getKernel();
    void validateCompleteBodies(OpenMM::ContextImpl& context) const;

    const GridBodyForce& owner;
    int gridGridGroup;
    std::shared_ptr<const ForceModel> model;
    OpenMM::Kernel kernel;
    bool hasValidConstraints = false;
    /** The step count at the start of the latest step. That step is in progress until the count changes. */
    long long currentStep = -1;
    bool hasRigidIntegrator = false, isRigidStep = false;
    bool isBreakdownRequested = false;
    int evaluationsUntilSynchronize = 1;
};

} // namespace GridBodyPlugin
