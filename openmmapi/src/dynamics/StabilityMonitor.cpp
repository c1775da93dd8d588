#include "gridbody/internal/dynamics/StabilityMonitor.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

namespace {

/** The fraction of the thermal mean-square displacement that unstable steps may add, on average. */
constexpr double ToleratedInflation = 0.1;
/** The number of steps over which that average is taken. */
constexpr double AveragingStepCount = 200;
/** In a small system, one displacement of up to 30 thermal standard deviations is tolerated. */
constexpr double ToleratedSingleEvent = 2000;
/** The target stiffness of the suggested step size. */
constexpr double SuggestedStiffness = 0.4;

/**
 * Beyond this friction rate times step size, a velocity decorrelates within a step. Inertia then has no
 * effect except to make the step unstable in potentials that Brownian dynamics handles.
 */
constexpr double MaxFrictionPerStep = 2;

double roundDownToTwoDigits(double value) {
    const double scale = std::pow(10, std::floor(std::log10(value)) - 1);
    return std::floor(value / scale) * scale;
}

double countBrownianDegreesOfFreedom(const StepPlan& plan) {
    return (plan.settings.getBodyDynamics() == Dynamics::Brownian ? 6.0 * plan.bodies.size() : 0) +
           (plan.settings.getParticleDynamics() == Dynamics::Brownian ? 3.0 * plan.particles.size() : 0);
}

} // namespace

std::optional<std::string> StabilityMonitor::addReport(const StepPlan& plan, const InstabilityReport& report,
                                                       int stepCount) {
    if (excess == 0)
        onset = report;
    else if (onset.stiffnesses.size() < StiffnessSampleCount)
        std::ranges::copy(report.stiffnesses, std::back_inserter(onset.stiffnesses));
    const double toleratedPerStep = ToleratedInflation * 2 * countBrownianDegreesOfFreedom(plan);
    excess = std::max(0.0, excess + report.squaredDrift * plan.driftEnergyScale / plan.stabilityKT -
                               toleratedPerStep * stepCount);
    if (!report.hasOscillation && excess <= toleratedPerStep * AveragingStepCount + ToleratedSingleEvent)
        return std::nullopt;
    excess = 0;
    std::ranges::sort(onset.stiffnesses);
    const double stiffness = onset.stiffnesses.empty() ? 0 : onset.stiffnesses[onset.stiffnesses.size() / 2];
    const double stepSize = plan.settings.stepSize;
    return formatMessage("Brownian dynamics is unstable at a step size of ", stepSize, " ps: the force on ",
                         onset.isBody ? "body " : "particle ", onset.index,
                         " causes overshoot. Restart from an earlier state with a step size of ",
                         roundDownToTwoDigits(stepSize * SuggestedStiffness / std::max(stiffness, 2.0)),
                         " ps or less.");
}

void validateLangevinStepSize(const StepPlan& plan) {
    const StepSettings& settings = plan.settings;
    if (settings.dynamics != Dynamics::Langevin || !settings.validatesStepSize)
        return;
    std::vector<double> maxMobilityFactors{1};
    for (const DiffusionGrid& field : settings.diffusionGrids)
        maxMobilityFactors.push_back(field.scale * std::ranges::max(field.grid.getValues()) *
                                     toEigen(field.axisFactors).maxCoeff());

    double maxRate = 0;
    bool isBody = false;
    int worstIndex = 0;
    const auto addRate = [&](double rate, int diffusionGrid, bool isOfBody, int index) {
        rate /= maxMobilityFactors[diffusionGrid + 1];
        if (rate > maxRate)
            std::tie(maxRate, isBody, worstIndex) = std::tuple(rate, isOfBody, index);
    };
    for (int body = 0; !settings.overdampedBodies && body < std::ssize(plan.bodies); body++) {
        const StepPlan::Motion& motion = plan.motions[plan.bodies[body].motion];
        if (motion.translates || motion.rotates)
            addRate(motion.rates.minCoeff(), plan.bodies[body].diffusionGrid, true, body);
    }
    for (const StepPlan::ParticleStep& free : plan.particles)
        if (!settings.overdampedParticles)
            addRate(free.coefficient, free.diffusionGrid, false, free.particle);

    if (maxRate * settings.stepSize > MaxFrictionPerStep)
        throwException("RigidLangevinIntegrator: at a step size of ", settings.stepSize, " ps, ",
                       isBody ? "body " : "particle ", worstIndex,
                       " is overdamped: its lowest friction rate is ", maxRate, "/ps. Use a step size of ",
                       roundDownToTwoDigits(MaxFrictionPerStep / maxRate),
                       " ps or less, or Brownian dynamics ", "(RigidBrownianIntegrator or ",
                       isBody ? "setOverdampedBodies" : "setOverdampedParticles", ").");
}

} // namespace GridBodyPlugin
