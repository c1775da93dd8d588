#include "openmm/opencl/OpenCLKernelFactory.h"
#include "CommonKernelFactory.h"
#include "gridbody/internal/Errors.h"
#include "openmm/opencl/OpenCLContext.h"
#include <algorithm>
#include <cstdlib>

namespace GridBodyPlugin {

namespace {

/** PoCL miscompiles barriers in loops unless it uses its "cbs" method, which came with version 4. */
bool isOldPocl(const cl::Platform& platform) {
    const std::string version = platform.getInfo<CL_PLATFORM_VERSION>();
    for (const char* name : {"PoCL ", "pocl "})
        if (const size_t found = version.find(name); found != std::string::npos)
            return std::strtol(&version[found + 5], nullptr, 10) < 4;
    return false;
}

class OpenCLKernelFactory : public CommonKernelFactory {
protected:
    OpenMM::ComputeContext& getComputeContext(OpenMM::ContextImpl& context) const override {
        auto& cl =
            *static_cast<OpenMM::OpenCLPlatform::PlatformData*>(context.getPlatformData())->contexts[0];
        if (isOldPocl(cl::Platform(cl.getDevice().getInfo<CL_DEVICE_PLATFORM>())))
            throwException(
                "The OpenCL device belongs to a PoCL that miscompiles this plugin's kernels; version 4 or ",
                "later is needed.");
        return cl;
    }
    OpenMM::KernelImpl* createBuiltInKernel(const std::string& name, const OpenMM::Platform& platform,
                                            OpenMM::ContextImpl& context) const override {
        return OpenMM::OpenCLKernelFactory().createKernelImpl(name, platform, context);
    }
    Compiler getCompiler(OpenMM::ContextImpl& context) const override {
        return [&cc = getComputeContext(context)](const std::string& source, const Defines& defines) {
            return cc.compileProgram(source, defines);
        };
    }
};

} // namespace

} // namespace GridBodyPlugin

extern "C" void registerPlatforms() {}

extern "C" void registerKernelFactories() {
    using namespace GridBodyPlugin;
    // Without a working driver the platform gets no kernels, so that OpenMM chooses another.
    std::vector<cl::Platform> drivers;
    try {
        cl::Platform::get(&drivers);
    } catch (const cl::Error&) {
        return;
    }
    if (std::ranges::all_of(drivers, isOldPocl))
        return;
    setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);
    registerKernels("OpenCL", std::make_unique<OpenCLKernelFactory>());
}
