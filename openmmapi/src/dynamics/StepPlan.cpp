#include "gridbody/internal/dynamics/StepPlan.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

namespace {

/** The distance from the origin, in nm, within which rounding is as in any OpenMM run and is not checked. */
constexpr double MaxUncheckedDistance = 64;

/** Transform a type's mobility from the body frame to the principal frame of a shape. */
Matrix6d computePrincipalMobility(const BodyType& type, const BodyShape& shape) {
    Matrix6d transform = Matrix6d::Zero();
    transform.topLeftCorner<3, 3>() = transform.bottomRightCorner<3, 3>() = shape.axes.transpose();
    transform.topRightCorner<3, 3>() = -shape.axes.transpose() * createCrossMatrix(shape.center);
    const Matrix6d diffusion = toEigen(type.getDiffusion());
    return transform * (diffusion + diffusion.transpose()) * transform.transpose() /
           (2 * Boltzmann * type.getTemperature());
}

/** Compute the mobility with the three directions from index `first` fixed, which is a Schur complement. */
Matrix6d removePinnedDirections(const Matrix6d& mobility, int first) {
    const Matrix3d pinnedBlock = mobility.block<3, 3>(first, first);
    Matrix6d result =
        mobility - mobility.middleCols<3>(first) * pinnedBlock.inverse() * mobility.middleRows<3>(first);
    result.middleRows<3>(first).setZero();
    result.middleCols<3>(first).setZero();
    return result;
}

StepPlan::Motion planMotion(const BodyList::Kind& kind, const BodyControl& control,
                            const StepSettings& settings) {
    StepPlan::Motion motion{
        .shape = kind.shape, .translates = !control.pinPosition, .rotates = !control.pinOrientation};
    Matrix6d mobility = computePrincipalMobility(*kind.type, *kind.shape) *
                        kind.type->computeMobilityFactor(settings.temperature);
    if (control.pinPosition)
        mobility = removePinnedDirections(mobility, 0);
    if (control.pinOrientation)
        mobility = removePinnedDirections(mobility, 3);
    // Noise is drawn in the lab frame, and these functions of the mobility rotate with the axes. So the
    // trajectory does not depend on the frame in which a type was given.
    if (settings.getBodyDynamics() == Dynamics::Brownian) {
        motion.response = mobility * settings.stepSize;
        motion.noise = computeSquareRoot(2 * motion.response);
    } else if (settings.dynamics == Dynamics::Langevin) {
        const Vector6d rootMasses = kind.shape->getRootMasses();
        const EigenDecomposition relaxationTimes(rootMasses.asDiagonal() * mobility *
                                                 rootMasses.asDiagonal());
        motion.modes = relaxationTimes.vectors;
        // A pinned direction has a relaxation time of zero, up to rounding.
        motion.rates = relaxationTimes.values.cwiseMax(1e-20).cwiseInverse();
    }
    return motion;
}

/** Types that agree at their own temperature differ at another if only some have water's viscosity. */
void requireOneViscosity(const std::vector<BodyList::Kind>& kinds, double temperature) {
    std::optional<double> expected;
    for (const BodyList::Kind& kind : kinds) {
        if (!kind.type->hasSolvent() || temperature == 0)
            continue;
        const Solvent& solvent = kind.type->getSolvent();
        const double actual =
            solvent.hasWaterViscosity ? computeWaterViscosity(temperature) : solvent.viscosity;
        if (expected && std::abs(actual - *expected) > 0.005 * *expected)
            throwException("Rigid integrator: at a temperature of ", temperature,
                           " K, the body types have different solvents: viscosity is ", *expected,
                           " mPa s and ", actual, " mPa s. Give a viscosity for all types or for none.");
        expected = expected.value_or(actual);
    }
}

/** Find the index of the diffusion grid of each body or each particle, or -1. */
std::vector<int> assignGrids(const std::vector<DiffusionGrid>& grids, bool toBodies, size_t count) {
    const char* what = toBodies ? "body" : "particle";
    std::vector<int> assigned(count, -1);
    for (int index = 0; index < std::ssize(grids); index++) {
        const auto assign = [&](int target) {
            requireIndex(target, count, "Diffusion grid ", index, ": a ", what);
            if (assigned[target] >= 0 && assigned[target] != index)
                throwException("Diffusion grids ", assigned[target], " and ", index, " both apply to ", what,
                               " ", target, "; at most one is allowed.");
            assigned[target] = index;
        };
        const DiffusionGrid& grid = grids[index];
        for (const int target : toBodies ? grid.bodies : grid.particles)
            assign(target);
        for (size_t target = 0; grid.bodies.empty() && grid.particles.empty() && target < count; target++)
            assign(static_cast<int>(target));
    }
    return assigned;
}

} // namespace

StepPlan::StepPlan(std::shared_ptr<const RigidModel> rigidModel, StepSettings stepSettings)
    : model(std::move(rigidModel)), settings(std::move(stepSettings)) {
    double maxTemperature = settings.temperature;
    if (const auto& field = settings.temperatureGrid)
        maxTemperature = std::max(maxTemperature, field->scale * std::ranges::max(field->grid.getValues()));
    stabilityKT = std::max(stabilityKT, Boltzmann * maxTemperature);
    driftEnergyScale = stabilityKT * (settings.slowGroups != 0 ? settings.slowInterval : 1);
    planBodies();
    planParticles();
}

void StepPlan::planBodies() {
    for (const auto& [body, control] : settings.controls)
        requireIndex(body, model->bodies.size(), "Rigid integrator: a pinned or loaded body's");
    requireOneViscosity(model->kinds, settings.temperature);
    const std::vector<int> grids = assignGrids(settings.diffusionGrids, true, model->bodies.size());
    std::map<std::tuple<int, bool, bool>, int> indices;
    for (int body = 0; body < std::ssize(grids); body++) {
        const auto found = settings.controls.find(body);
        const BodyControl control = found == settings.controls.end() ? BodyControl() : found->second;
        const int kind = model->bodies[body].kind;
        const auto [entry, isNew] =
            indices.try_emplace({kind, control.pinPosition, control.pinOrientation}, motions.size());
        if (isNew)
            motions.push_back(planMotion(model->kinds[kind], control, settings));
        bodies.push_back({entry->second, grids[body]});
    }
}

void StepPlan::planParticles() {
    const std::vector<int> grids = assignGrids(settings.diffusionGrids, false, model->numParticles);
    for (const RigidModel::FreeParticle& free : model->freeParticles) {
        const double mobility = free.mobility >= 0 ? free.mobility : 1 / (free.mass * settings.friction);
        if (settings.getParticleDynamics() == Dynamics::Brownian && std::isinf(mobility))
            throwException("Particle ", free.index,
                           ": the friction is 0, but must be positive in Brownian dynamics.");
        if (settings.dynamics == Dynamics::Verlet)
            particles.push_back({free.index, -1, 0, free.mass});
        else if (mobility > 0)
            particles.push_back(
                {free.index, grids[free.index],
                 settings.getParticleDynamics() == Dynamics::Brownian ? mobility : 1 / (free.mass * mobility),
                 free.mass});
    }
}

void StepPlan::requireResolvedSteps(const std::vector<Vec3>& positions) const {
    const double kT = Boltzmann * settings.temperature;
    const auto requireResolved = [&](const char* what, int index, const Vec3& position, double variance) {
        // Rounding adds a twelfth of the squared spacing to each step's variance: here at most 1% of it.
        const double distance = toEigen(position).cwiseAbs().maxCoeff();
        const double spacing = std::ldexp(std::numeric_limits<float>::epsilon(), std::ilogb(distance + 1));
        if (distance > MaxUncheckedDistance && std::isfinite(distance) && variance > 0 &&
            spacing * spacing > 0.12 * variance)
            throwException(
                what, " ", index, " is ", distance, " nm from the origin, where single precision rounds to ",
                spacing, " nm, and moves about ", std::sqrt(variance), " nm in a step. Set the platform's ",
                "Precision to mixed, use positions closer to the origin, or increase the step size.");
    };
    const double ballisticFactor = kT * settings.stepSize * settings.stepSize;
    for (int body = 0; body < std::ssize(bodies); body++) {
        const Motion& motion = motions[bodies[body].motion];
        const double variance = settings.getBodyDynamics() == Dynamics::Brownian
                                    ? 2 * kT * motion.response.diagonal().head<3>().mean()
                                    : ballisticFactor / motion.shape->mass;
        requireResolved("Body", body, positions[model->bodies[body].particles->front()],
                        motion.translates ? variance : 0);
    }
    for (const ParticleStep& free : particles)
        requireResolved("Particle", free.particle, positions[free.particle],
                        settings.getParticleDynamics() == Dynamics::Brownian
                            ? 2 * kT * free.coefficient * settings.stepSize
                            : ballisticFactor / free.mass);
}

Wrench StepPlan::getLoad(int body) const {
    const auto found = settings.controls.find(body);
    if (found == settings.controls.end())
        return {};
    return {toEigen(found->second.force), toEigen(found->second.torque)};
}

} // namespace GridBodyPlugin
