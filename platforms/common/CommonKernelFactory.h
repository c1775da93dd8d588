#pragma once

#include "BodyBonds.h"
#include "CommonForceKernel.h"
#include "CommonPoseKernel.h"
#include "dynamics/CommonStepKernel.h"
#include "gridbody/internal/KernelRegistration.h"
#include "sampling/CommonAssociationKernel.h"

namespace GridBodyPlugin {

/** Creates the common kernels. Each back end supplies its context and its compiler. */
class CommonKernelFactory : public OpenMM::KernelFactory {
public:
    OpenMM::KernelImpl* createKernelImpl(std::string name, const OpenMM::Platform& platform,
                                         OpenMM::ContextImpl& context) const override {
        if (name == CalcGridBodyForceKernel::Name())
            return new CommonForceKernel(platform, getComputeContext(context), getCompiler(context),
                                         evaluators.getInstance(context));
        if (name == EvaluatePosesKernel::Name())
            return new CommonPoseKernel(platform, getComputeContext(context), getCompiler(context));
        if (name == AdvanceWalkersKernel::Name())
            return new CommonAssociationKernel(platform, getComputeContext(context), getCompiler(context));
        if (name == IntegrateRigidStepKernel::Name())
            return new CommonStepKernel(platform, getComputeContext(context), getCompiler(context),
                                        evaluators.getInstance(context));
        if (isContainerKernel(name)) {
            // An ATMForce does not tell the outer Context which particles its inner forces connect.
            for (const auto& model : validateNestedForces(context))
                getComputeContext(context).addForce(new BodyBonds(*model));
            return createBuiltInKernel(name, platform, context);
        }
        return new RigidMinimizeKernel(platform, createBuiltInKernel(name, platform, context));
    }

protected:
    /** Get the context of the first device. */
    virtual OpenMM::ComputeContext& getComputeContext(OpenMM::ContextImpl& context) const = 0;
    virtual OpenMM::KernelImpl* createBuiltInKernel(const std::string& name, const OpenMM::Platform& platform,
                                                    OpenMM::ContextImpl& context) const = 0;
    virtual Compiler getCompiler(OpenMM::ContextImpl& context) const = 0;

private:
    mutable ContextRegistry<EvaluatorList> evaluators;
};

} // namespace GridBodyPlugin
