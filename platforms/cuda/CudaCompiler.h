#pragma once

#include "device/Device.h"
#include "openmm/cuda/CudaContext.h"

namespace GridBodyPlugin {

/**
 * Compiles kernels that are launched differently from OpenMM's in two ways that decide their speed.
 * They get as many blocks as they ask for, where OpenMM allows six per multiprocessor, and they keep the
 * L1 cache, which OpenMM trades for shared memory.
 */
Compiler createCudaCompiler(OpenMM::CudaContext& context);

} // namespace GridBodyPlugin
