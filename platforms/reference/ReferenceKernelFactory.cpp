#include "HostKernelFactory.h"
#include "ReferencePoseEvaluator.h"
#include "ReferenceStepKernel.h"

namespace GridBodyPlugin {

namespace {

class ReferenceKernelFactory : public HostKernelFactory {
    std::unique_ptr<HostPoseEvaluator> createEvaluator(OpenMM::ContextImpl& /*context*/) const override {
        return std::make_unique<ReferencePoseEvaluator>();
    }
    HostForceKernel* createForceKernel(const OpenMM::Platform& platform,
                                       OpenMM::ContextImpl& context) const override {
        return new HostForceKernel(platform, createEvaluator(context), nullptr);
    }
    IntegrateRigidStepKernel* createStepKernel(const OpenMM::Platform& platform,
                                               OpenMM::ContextImpl& /*context*/) const override {
        return new ReferenceStepKernel(platform);
    }
};

} // namespace

} // namespace GridBodyPlugin

extern "C" void registerPlatforms() {}

extern "C" void registerKernelFactories() {
    using namespace GridBodyPlugin;
    registerKernels("Reference", std::make_unique<ReferenceKernelFactory>());
}
