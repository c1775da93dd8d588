#pragma once

#include "gridbody/internal/dynamics/StepPlan.h"
#include <optional>

// Detection of unstable Brownian steps.
//
// The Euler-Maruyama step is unstable where the stiffness s = (mobility)(curvature)(step size) exceeds 2.
// Kernels measure each deterministic displacement as the vector u = sqrt(M dt / kT) F, whose square is 2 for
// a displacement of one thermal standard deviation. Below DriftRecordThreshold they do nothing more, so a
// stable run costs one dot product. Above it they keep u, and count the step as unstable if
//
// - u reverses the previous u and exceeds it, which is s > 2 along the path, or
// - there is no previous u and u^2 exceeds DriftJumpThreshold: a thermal displacement changed the force by
//   more than s = 2 allows.
//
// Neither holds for a constant load or for relaxation from an overlap.

namespace GridBodyPlugin {

constexpr double DriftRecordThreshold = 16;
constexpr double DriftJumpThreshold = 200;
/**
 * A reversal adds 1 to a count, and any other recorded step subtracts 2. Above this count the motion is an
 * oscillation, even if a bounded force keeps it from growing.
 */
constexpr int MaxReversalCount = 64;
/** Only the first unstable steps estimate the stiffness; later ones start from non-thermal states. */
constexpr int StiffnessSampleCount = 16;
/** Bounds one term of InstabilityReport::squaredDrift, so that a fixed-point sum does not overflow. */
constexpr double MaxSquaredDrift = 1e9;

/** Tells a kernel which of its records of u belong to the previous step. */
struct DriftClock {
    /** Counts steps. A record is current if it is at most the slow interval older. Wraps around. */
    unsigned int tick = 0;
    /** False if the forces may have changed since the previous step for another reason than motion. */
    bool isContinuous = false;
};

/** The unstable steps of single bodies and particles since the previous report. */
struct InstabilityReport {
    /** The sum of u^2. */
    double squaredDrift = 0;
    /** The estimates of s from the first StiffnessSampleCount events. */
    std::vector<double> stiffnesses{};
    bool hasOscillation = false;
    /** The first body or particle that was unstable. */
    bool isBody = false;
    int index = 0;
};

/** Decides when unstable steps are frequent or large enough to make a run wrong. */
class StabilityMonitor {
public:
    /** Add the report of `stepCount` steps. Returns the error message if the run must stop. */
    std::optional<std::string> addReport(const StepPlan& plan, const InstabilityReport& report,
                                         int stepCount);

private:
    /** The part of the summed u^2 that exceeds the tolerated rate. */
    double excess = 0;
    /** The earliest events since `excess` was last zero. */
    InstabilityReport onset;
};

/** Throw if a Langevin step exceeds twice every friction time of a body or particle. */
void validateLangevinStepSize(const StepPlan& plan);

} // namespace GridBodyPlugin
