#include "ProbeSorter.h"

namespace GridBodyPlugin {

namespace {

constexpr int MinProbesToSort = 1024;
constexpr int MinSortInterval = 16;
constexpr int MaxSortInterval = 250;
/** The fraction of probes that may move away between sorts. Beyond it, disorder costs more than sorting. */
constexpr double MaxMovedFraction = 0.4;

} // namespace

bool ProbeSorter::isEnabled() const {
    return probeCount >= MinProbesToSort;
}

void ProbeSorter::configure(int newProbeCount, int probeSize, int bucketCount) {
    probeCount = newProbeCount;
    runLength = (static_cast<int>(std::sqrt(bucketCount)) / Lanes + 1) * Lanes;
    interval = MaxSortInterval;
    const int sortedCount = isEnabled() ? probeCount : 0;
    device.allocate(sortedProbes, sortedCount, probeSize, "sorted particles");
    device.allocate(sortedSlots, sortedCount, sizeof(int), "sorted slots");
    device.allocateZeros(assignments, sortedCount, sizeof(OpenMM::mm_int2), "bucket assignments");
    device.allocate(buckets, static_cast<size_t>(runLength) * runLength, sizeof(int), "buckets");
    device.allocate(runs, runLength, sizeof(int), "runs of buckets");
    device.allocate(total, 1, sizeof(int), "total of buckets");
    device.allocate(movedCount, 1, sizeof(int), "count of moved particles");
}

void ProbeSorter::createKernels(const DeviceProgram& program, const KernelBinder& bindTables) {
    countKernel = program.createKernel("countProbes");
    scatterKernel = program.createKernel("scatterProbes");
    for (DeviceKernel* kernel : {&countKernel, &scatterKernel})
        bindTables(kernel->bind("SortTable", runLength, buckets, runs, assignments));
    countKernel.bind("posq", device.cc.getPosq()).bind("movedCount", movedCount);
    scatterKernel.bind("sortedProbes", sortedProbes).bind("sortedSlots", sortedSlots);
    bucketKernel = program.createKernel("scanRuns");
    bucketKernel.bind("runCount", runLength)
        .bind("runLength", runLength)
        .bind("counts", buckets)
        .bind("totals", runs);
    runKernel = program.createKernel("scanRuns");
    runKernel.bind("runCount", 1).bind("runLength", runLength).bind("counts", runs).bind("totals", total);
}

void ProbeSorter::sortIfDue(int evaluationCount) {
    if (!isEnabled())
        return;
    if (evaluationsSinceSort == Unsorted || evaluationsSinceSort + evaluationCount > interval) {
        sortAge = std::exchange(evaluationsSinceSort, 0);
        device.cc.clearBuffer(buckets);
        device.cc.clearBuffer(movedCount);
        countKernel.launch(probeCount);
        bucketKernel.launch(runLength * Lanes, Lanes);
        runKernel.launch(Lanes, Lanes);
        scatterKernel.launch(probeCount);
    }
    evaluationsSinceSort += evaluationCount;
}

void ProbeSorter::adaptInterval() {
    if (sortAge <= 0)
        return;
    int count = 0;
    movedCount.download(&count);
    // Under diffusion the fraction grows as the square root of time.
    const double fraction = (count + 1.0) * Lanes / probeCount;
    interval = static_cast<int>(
        std::clamp<double>(std::exchange(sortAge, 0) * std::pow(MaxMovedFraction / fraction, 2),
                           MinSortInterval, MaxSortInterval));
}

} // namespace GridBodyPlugin
