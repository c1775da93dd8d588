#pragma once

#include "gridbody/internal/sampling/AssociationPlan.h"
#include "openmm/KernelImpl.h"
#include <span>

namespace GridBodyPlugin {

/** One branch of a trajectory. Its layout is that of Walker in association.cc. */
struct Walker {
    /** The key of its noise, together with stepCount. */
    uint64_t id = 0;
    int stepCount = 0;
    /** The second center of diffusion relative to the first, in the first body's frame. */
    std::array<float, 3> position{};
    /** The quaternion (x, y, z, w) that takes the second body's frame to the first's. */
    std::array<float, 4> rotation{};
    /** The rate at which the drift of the last step lowered the energy, in kT/ps. */
    float driftPower = 0;
    /** The reaction coordinate, and its minimum so far, which includes the minima within steps. */
    float coordinate = INFINITY, minCoordinate = INFINITY;
    /** A kernel stops when the coordinate leaves this interval, so that the walker can be resampled. */
    float lowerBound = 0, upperBound = INFINITY;
    /** Kernels do not use the remaining members, which WalkerEnsemble describes. */
    float weight = 1;
    int slot = 0, level = AssociationPlan::LevelCount;
};

/** Takes the Brownian steps of an association rate. The Context supplies only the device or the threads. */
class AdvanceWalkersKernel : public OpenMM::KernelImpl {
public:
    /** The largest number of steps that a walker takes in one call of execute(). */
    static constexpr int StepsPerCall = 128;

    static const char* Name() { return "AdvanceGridBodyWalkers"; }
    explicit AdvanceWalkersKernel(const OpenMM::Platform& platform) : KernelImpl(Name(), platform) {}

    virtual void initialize(std::shared_ptr<const AssociationPlan> plan) = 0;
    /** Get the number of walkers that saturates the platform. It must not depend on a number of threads. */
    virtual int getBatchSize() const = 0;
    /** Advance each walker by at least one step, and until it reacts, escapes or leaves its interval. */
    virtual void execute(std::span<Walker> walkers, int seed) = 0;
};

} // namespace GridBodyPlugin
