#include "DriftHistory.h"

namespace GridBodyPlugin {

void DriftHistory::startStep(const StepPlan& plan, DriftClock stepClock) {
    clock = stepClock;
    maxAge = plan.settings.slowInterval;
    bodyRecords.resize(plan.bodies.size());
    particleRecords.resize(plan.particles.empty() ? 0 : plan.particles.back().particle + 1);
}

void DriftHistory::addDrift(bool isBody, int index, const Vector3d& translation, const Vector3d& rotation) {
    Record& record = (isBody ? bodyRecords : particleRecords)[index];
    const Vector6d drift = (Vector6d() << translation, rotation).finished();
    const Vector6d previous = record.drift.cast<double>();
    const bool hasPrevious = clock.tick - record.tick <= maxAge;
    const double stiffness =
        hasPrevious ? 1 - drift.dot(previous) / previous.squaredNorm() : std::sqrt(drift.squaredNorm() / 2);
    record = {.drift = drift.cast<float>(),
              .tick = clock.tick,
              .reversalCount =
                  hasPrevious ? std::max(record.reversalCount + (stiffness > 1 ? 1 : -2), 0) : 0};

    const bool isOscillating = record.reversalCount > MaxReversalCount;
    const bool isUnstable =
        hasPrevious ? stiffness > 2 : clock.isContinuous && drift.squaredNorm() > DriftJumpThreshold;
    if (!isUnstable && !isOscillating)
        return;
    const std::scoped_lock lock(reportMutex);
    if (report.stiffnesses.empty())
        std::tie(report.isBody, report.index) = std::pair(isBody, index);
    if (report.stiffnesses.size() < StiffnessSampleCount)
        report.stiffnesses.push_back(stiffness);
    report.squaredDrift += std::min(drift.squaredNorm(), MaxSquaredDrift);
    report.hasOscillation |= isOscillating;
}

} // namespace GridBodyPlugin
