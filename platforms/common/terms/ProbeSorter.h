#pragma once

#include "device/Device.h"

namespace GridBodyPlugin {

/** Keeps the probes of the particle term approximately in spatial order: sorting.cc. */
class ProbeSorter {
public:
    explicit ProbeSorter(const Device& device) : device(device) {}

    void configure(int newProbeCount, int probeSize, int bucketCount);
    /** @param bindTables  binds the unsorted `Probes` and the shared tables */
    void createKernels(const DeviceProgram& program, const KernelBinder& bindTables);
    /** Whether there are enough probes to justify sorting. */
    bool isEnabled() const;
    /** Get the number of evaluations between sorts. */
    int getInterval() const { return interval; }

    /** Make the next sortIfDue() sort, because the probes have changed. */
    void invalidateOrder() { evaluationsSinceSort = Unsorted; }
    /** Call before the given number of evaluations. */
    void sortIfDue(int evaluationCount = 1);
    /** Adapt the interval to the speed of the particles. This waits for the device. */
    void adaptInterval();

    OpenMM::ComputeArray sortedProbes, sortedSlots;

private:
    static constexpr int Unsorted = -1;

    const Device& device;
    int probeCount = 0, runLength = 1;
    int interval = 1, evaluationsSinceSort = Unsorted;
    /** The number of evaluations that movedCount covers, if it has not been read yet. */
    int sortAge = 0;
    OpenMM::ComputeArray buckets, runs, total, assignments, movedCount;
    DeviceKernel countKernel, bucketKernel, runKernel, scatterKernel;
};

} // namespace GridBodyPlugin
