#include "CpuPoseEvaluator.h"
#include "CpuStepKernel.h"
#include "HostKernelFactory.h"
#include "gridbody/internal/Errors.h"
#include <cstdlib>

namespace GridBodyPlugin {

namespace {

/** Registers itself, so that the step kernel of its Context can take fused steps with it. */
class CpuForceKernel : public HostForceKernel {
public:
    CpuForceKernel(const OpenMM::Platform& platform, OpenMM::ThreadPool& threads,
                   std::shared_ptr<ForceKernelList> list)
        : HostForceKernel(platform, std::make_unique<CpuPoseEvaluator>(threads), &threads),
          list(std::move(list)) {
        this->list->push_back(this);
    }
    ~CpuForceKernel() override { std::erase(*list, this); }

private:
    std::shared_ptr<ForceKernelList> list;
};

class CpuKernelFactory : public HostKernelFactory {
    OpenMM::ThreadPool* getThreads(OpenMM::ContextImpl& context) const override {
        return &getReferenceData(context).threads;
    }
    std::unique_ptr<HostPoseEvaluator> createEvaluator(OpenMM::ContextImpl& context) const override {
        return std::make_unique<CpuPoseEvaluator>(getReferenceData(context).threads);
    }
    HostForceKernel* createForceKernel(const OpenMM::Platform& platform,
                                       OpenMM::ContextImpl& context) const override {
        return new CpuForceKernel(platform, getReferenceData(context).threads,
                                  forceKernels.getInstance(context));
    }
    IntegrateRigidStepKernel* createStepKernel(const OpenMM::Platform& platform,
                                               OpenMM::ContextImpl& context) const override {
        return new CpuStepKernel(platform, getReferenceData(context).threads,
                                 forceKernels.getInstance(context));
    }

    mutable ContextRegistry<ForceKernelList> forceKernels;
};

} // namespace

const VectorKernels& selectVectorKernels() {
    std::vector<std::pair<std::string, const VectorKernels*>> supported{{"scalar", &scalarKernels},
                                                                        {"portable", &portableKernels}};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        supported.emplace_back("avx2", &avx2Kernels);
    if (__builtin_cpu_supports("avx512f"))
        supported.emplace_back("avx512", &avx512Kernels);
#endif
    const char* requested = std::getenv("GRIDBODY_CPU_VECTORS");
    if (requested == nullptr)
        return *supported.back().second;
    std::string names;
    for (const auto& [name, kernels] : supported) {
        if (name == requested)
            return *kernels;
        names += " " + name;
    }
    throwException("GRIDBODY_CPU_VECTORS is '", requested, "', but on this processor must be one of:", names,
                   ".");
}

} // namespace GridBodyPlugin

extern "C" void registerPlatforms() {}

extern "C" void registerKernelFactories() {
    using namespace GridBodyPlugin;
    registerKernels("CPU", std::make_unique<CpuKernelFactory>());
}
