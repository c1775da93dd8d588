#pragma once

#include "gridbody/internal/dynamics/RigidMinimizer.h"
#include "gridbody/internal/dynamics/StepKernel.h"
#include "gridbody/internal/dynamics/SystemChecks.h"
#include "gridbody/internal/force/ForceKernels.h"
#include "gridbody/internal/sampling/AssociationKernel.h"
#include "openmm/KernelFactory.h"
#include <mutex>

// Utilities for the kernel factories of all platforms.

namespace GridBodyPlugin {

/** Gives all kernels of one Context the same instance of T, which lives as long as one of them does. */
template <class T>
class ContextRegistry {
public:
    std::shared_ptr<T> getInstance(const OpenMM::ContextImpl& context) {
        const std::scoped_lock lock(mutex);
        std::erase_if(instances, [](const auto& entry) { return entry.second.expired(); });
        std::shared_ptr<T> instance = instances[&context].lock();
        if (!instance)
            instances[&context] = instance = std::make_shared<T>();
        return instance;
    }

private:
    std::mutex mutex;
    std::map<const OpenMM::ContextImpl*, std::weak_ptr<T>> instances;
};

/** Return whether a kernel belongs to an OpenMM force that evaluates other forces in an inner Context. */
inline bool isContainerKernel(const std::string& name) {
    return name == OpenMM::CalcCustomCVForceKernel::Name() || name == OpenMM::CalcATMForceKernel::Name();
}

/** Give a platform the factory for all of this plugin's kernels, if it is present and has none yet. */
inline void registerKernels(const std::string& name, std::unique_ptr<OpenMM::KernelFactory> factory) {
    for (int i = 0; i < OpenMM::Platform::getNumPlatforms(); i++) {
        OpenMM::Platform& platform = OpenMM::Platform::getPlatform(i);
        if (platform.getName() != name || platform.supportsKernels({CalcGridBodyForceKernel::Name()}))
            continue;
        platform.registerKernelFactory(CalcGridBodyForceKernel::Name(), factory.get());
        platform.registerKernelFactory(EvaluatePosesKernel::Name(), factory.get());
        platform.registerKernelFactory(AdvanceWalkersKernel::Name(), factory.get());
        platform.registerKernelFactory(RigidMinimizeKernel::Name(), factory.get());
        // The creation of these two is the only point at which a nested force's outer Context is visible.
        platform.registerKernelFactory(OpenMM::CalcCustomCVForceKernel::Name(), factory.get());
        platform.registerKernelFactory(OpenMM::CalcATMForceKernel::Name(), factory.get());
        platform.registerKernelFactory(IntegrateRigidStepKernel::Name(), factory.release());
        return;
    }
}

} // namespace GridBodyPlugin
