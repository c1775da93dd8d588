#pragma once

#include "HostAssociationKernel.h"
#include "HostForceKernels.h"
#include "gridbody/internal/KernelRegistration.h"
#include "openmm/reference/ReferenceKernelFactory.h"

namespace GridBodyPlugin {

/** The factory of the platforms that run on the host: Reference and CPU. */
class HostKernelFactory : public OpenMM::KernelFactory {
public:
    OpenMM::KernelImpl* createKernelImpl(std::string name, const OpenMM::Platform& platform,
                                         OpenMM::ContextImpl& context) const override {
        if (name == CalcGridBodyForceKernel::Name())
            return createForceKernel(platform, context);
        if (name == EvaluatePosesKernel::Name())
            return new HostPoseKernel(platform, createEvaluator(context));
        if (name == AdvanceWalkersKernel::Name())
            return new HostAssociationKernel(platform, createEvaluator(context), getThreads(context));
        if (name == IntegrateRigidStepKernel::Name())
            return createStepKernel(platform, context);
        if (isContainerKernel(name))
            validateNestedForces(context);
        OpenMM::KernelImpl* builtIn =
            OpenMM::ReferenceKernelFactory().createKernelImpl(name, platform, context);
        return isContainerKernel(name) ? builtIn : new RigidMinimizeKernel(platform, builtIn);
    }

private:
    /** Get the threads of the platform, or null if it uses the calling thread. */
    virtual OpenMM::ThreadPool* getThreads(OpenMM::ContextImpl& /*context*/) const { return nullptr; }
    virtual std::unique_ptr<HostPoseEvaluator> createEvaluator(OpenMM::ContextImpl& context) const = 0;
    virtual HostForceKernel* createForceKernel(const OpenMM::Platform& platform,
                                               OpenMM::ContextImpl& context) const = 0;
    virtual IntegrateRigidStepKernel* createStepKernel(const OpenMM::Platform& platform,
                                                       OpenMM::ContextImpl& context) const = 0;
};

} // namespace GridBodyPlugin
