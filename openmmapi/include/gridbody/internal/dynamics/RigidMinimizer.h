#pragma once

#include "openmm/Kernel.h"
#include "openmm/kernels.h"

namespace GridBodyPlugin {

/**
 * Replaces a platform's minimizer, which would deform bodies. It varies each rigid body's
 * position and rotation, and the other particles as usual. A System without rigid bodies is passed to the
 * built-in minimizer.
 */
class RigidMinimizeKernel : public OpenMM::MinimizeKernel {
public:
    RigidMinimizeKernel(const OpenMM::Platform& platform, OpenMM::KernelImpl* kernel)
        : MinimizeKernel(Name(), platform), builtInKernel(kernel) {}

    void initialize(const OpenMM::System& system) override;
    void execute(OpenMM::ContextImpl& context, double tolerance, int maxIterations,
                 OpenMM::MinimizationReporter* reporter) override;

private:
    OpenMM::Kernel builtInKernel;
};

} // namespace GridBodyPlugin
