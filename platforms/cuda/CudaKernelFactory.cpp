#include "openmm/cuda/CudaKernelFactory.h"
#include "CommonKernelFactory.h"
#include "CudaCompiler.h"

namespace GridBodyPlugin {

namespace {

class CudaKernelFactory : public CommonKernelFactory {
protected:
    OpenMM::CudaContext& getComputeContext(OpenMM::ContextImpl& context) const override {
        return *static_cast<OpenMM::CudaPlatform::PlatformData*>(context.getPlatformData())->contexts[0];
    }
    OpenMM::KernelImpl* createBuiltInKernel(const std::string& name, const OpenMM::Platform& platform,
                                            OpenMM::ContextImpl& context) const override {
        return OpenMM::CudaKernelFactory().createKernelImpl(name, platform, context);
    }
    Compiler getCompiler(OpenMM::ContextImpl& context) const override {
        return createCudaCompiler(getComputeContext(context));
    }
};

} // namespace

} // namespace GridBodyPlugin

extern "C" void registerPlatforms() {}

extern "C" void registerKernelFactories() {
    using namespace GridBodyPlugin;
    registerKernels("CUDA", std::make_unique<CudaKernelFactory>());
}
