#pragma once

#include "gridbody/internal/dynamics/StabilityMonitor.h"
#include <mutex>

namespace GridBodyPlugin {

/** The host kernels' part of the detection of unstable steps, which StabilityMonitor.h describes. */
class DriftHistory {
public:
    void startStep(const StepPlan& plan, DriftClock stepClock);
    /** Add a scaled drift above DriftRecordThreshold, in the lab frame. Thread-safe for distinct indices. */
    void addDrift(bool isBody, int index, const Vector3d& translation, const Vector3d& rotation);
    InstabilityReport takeReport() { return std::exchange(report, {}); }

private:
    struct Record {
        Eigen::Matrix<float, 6, 1> drift = decltype(drift)::Zero();
        unsigned int tick = 0;
        int reversalCount = 0;
    };

    DriftClock clock;
    unsigned int maxAge = 1;
    std::vector<Record> bodyRecords, particleRecords;
    std::mutex reportMutex;
    InstabilityReport report;
};

} // namespace GridBodyPlugin
