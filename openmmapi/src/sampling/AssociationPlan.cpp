#include "gridbody/internal/sampling/AssociationPlan.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/sampling/PairEvaluator.h"
#include "gridbody/internal/sampling/RandomSequence.h"
#include <numbers>

namespace GridBodyPlugin {

namespace {

/** The largest RMS displacement of a surface point in one step, as a fraction of the gap. */
constexpr double GapFraction = 0.3;
/** That displacement in contact, in grid spacings; and at the reaction, as a fraction of its distance. */
constexpr double ContactSpacings = 0.9, ReactionFraction = 0.1;
/** The energy in kT that the drift of a step may release, as predicted from the previous step. */
constexpr double DriftEnergy = 2;
/** The standard deviation of the energy over orientations, in kT, below which the force counts as central. */
constexpr double MaxAnisotropy = 0.1;
/** Trajectories that return from this multiple of the start radius have lost their orientation. */
constexpr double EscapeRatio = 3;

Grid scaleNegativeValues(const Grid& grid, double scale) {
    std::vector<double> values = grid.getValues();
    for (double& value : values)
        value *= value < 0 ? scale : 1;
    return {std::move(values), grid.getShape(), grid.getOrigin(), grid.getSteps()};
}

std::shared_ptr<const EnergyModel> createPairModel(const BodyType& first, const BodyType& second,
                                                   double attractionScale) {
    auto model = std::make_shared<EnergyModel>(createPairForce(first, second, GridBodyForce::Cubic),
                                               EnergyModel::Population{.bodyTypes = {0, 1}});
    for (EnergyModel::Type& type : model->types)
        for (auto& [key, potential] : type.potentials)
            if (model->keys[key] == "contact" && attractionScale != 1)
                potential.grid = scaleNegativeValues(potential.grid, attractionScale);
    return model;
}

double getBathTemperature(const BodyType& type) {
    return type.hasSolvent() ? type.getSolvent().temperature : type.getTemperature();
}

std::vector<PairTerm> listPairTerms(const EnergyModel& model) {
    std::vector<PairTerm> terms;
    for (const int owner : {0, 1})
        for (const auto& [key, sites] : model.types[owner].sites) {
            const auto& potentials = model.types[1 - owner].potentials;
            const auto found = potentials.find(key);
            if (found != potentials.end() && found->second.radius >= 0 && sites.getNumSites() > 0)
                terms.push_back(
                    {owner, key, sites, found->second, model.getPairWeight(owner, 1 - owner, key)});
        }
    return terms;
}

GapField createGapField(const std::vector<PairTerm>& terms, int owner, const PairMobility& mobility,
                        double kT) {
    return {terms, owner, {mobility.bodies[0].center, mobility.bodies[1].center}, kT};
}

/** Replace charges by the one at `center` that has their mean screened potential over orientations. */
SiteSet averageCharges(const SiteSet& sites, const Vector3d& center, double screening) {
    double charge = 0;
    for (int i = 0; i < sites.getNumSites(); i++) {
        const double x = screening * (toEigen(sites.getPositions()[i]) - center).norm();
        charge += sites.getWeights()[i] * (x > 0 ? std::sinh(std::min(x, 300.0)) / x : 1);
    }
    return {{Vec3()}, {charge}};
}

} // namespace

AssociationPlan::AssociationPlan(const BodyType& first, const BodyType& second,
                                 const ReactionCriterion& criterion, const AssociationOptions& options)
    : model(createPairModel(first, second, options.attractionScale)),
      kT(Boltzmann * getBathTemperature(first)),
      mobility(first, second, getBathTemperature(first), options.hydrodynamics), terms(listPairTerms(*model)),
      gapFields{createGapField(terms, 0, mobility, kT), createGapField(terms, 1, mobility, kT)},
      minContactCount(criterion.getMinContactCount()) {
    // Between two far fields the directions are equal, so one is evaluated for both.
    for (const int owner : {0, 1})
        if (model->types[1 - owner].hasFarField() && model->types[owner].farSites.getNumSites() > 0) {
            farSiteOwner = owner;
            farFieldWeight += model->getFarFieldWeight(owner, 1 - owner);
        }
    std::array<double, 2> contactRadii{};
    for (size_t i = 0; i < criterion.getFirstPoints().size(); i++) {
        contacts.push_back({toEigen(criterion.getFirstPoints()[i]) - mobility.bodies[0].center,
                            toEigen(criterion.getSecondPoints()[i]) - mobility.bodies[1].center});
        for (const int body : {0, 1})
            contactRadii[body] = std::max(contactRadii[body], contacts[i][body].norm());
    }
    const double distance = criterion.getDistance();
    const double ratio = 1 + std::max((contactRadii[0] + contactRadii[1]) / distance, 1.0) / 2;
    for (int level = 0; level < LevelCount; level++)
        levels[level] = distance * std::pow(ratio, level / (LevelCount - 1.0));
    planSteps(contactRadii, options.stepScale);
    planBoundaries(
        std::max(contactRadii[0] + contactRadii[1] + levels.back(),
                 model->bodyCutoff + mobility.bodies[0].center.norm() + mobility.bodies[1].center.norm()));
}

void AssociationPlan::planSteps(const std::array<double, 2>& contactRadii, double stepScale) {
    double surfaceDiffusion = mobility.getMeanTranslation();
    double sphereRadius = contactRadii[0] + contactRadii[1] + levels[0];
    for (const int body : {0, 1}) {
        const GapField& field = gapFields[body];
        const double radius = std::max(
            contactRadii[body], field.probes.empty() ? gapFields[1 - body].steepRadius : field.siteRadius);
        surfaceDiffusion += mobility.bodies[body].meanRotation * radius * radius;
        sphereRadius = std::max(sphereRadius, field.siteRadius + field.steepRadius);
    }
    const double factor = stepScale * GapFraction * GapFraction / 2;
    const double spacing = std::min({gapFields[0].spacing, gapFields[1].spacing, sphereRadius});
    stepRule = {.gapFactor = factor / surfaceDiffusion,
                .minGap = ContactSpacings * spacing / GapFraction,
                .minReactionGap = ReactionFraction * levels[0] / GapFraction,
                .sphereFactor = factor / mobility.getMeanTranslation(),
                .sphereRadius = sphereRadius,
                .driftEnergy = stepScale * DriftEnergy,
                .gapCutoff = 1.5 * sphereRadius};
}

double AssociationPlan::computeFarEnergy(const SiteSet& sites, const SiteSet& sources,
                                         const Eigen::Isometry3d& pose) const {
    const FarFieldFunction function = model->getFarFieldFunction(model->types[0], model->types[1]);
    double energy = 0;
    for (int i = 0; i < sites.getNumSites(); i++)
        energy +=
            sites.getWeights()[i] * function.sum(sources, pose * toEigen(sites.getPositions()[i])).first;
    return farFieldWeight * energy / kT;
}

double AssociationPlan::computeAnisotropy(double distance) const {
    constexpr uint32_t PoseCount = 32;
    Eigen::ArrayXd energies = Eigen::ArrayXd::Zero(PoseCount);
    for (uint32_t i = 0; i < PoseCount && farSiteOwner >= 0; i++) {
        RandomSequence random(0, i);
        const Vector3d position =
            distance * random.drawDirection() + mobility.bodies[1 - farSiteOwner].center;
        energies[i] =
            computeFarEnergy(model->types[farSiteOwner].farSites, model->types[1 - farSiteOwner].farSites,
                             Eigen::Translation3d(position) * random.drawRotation() *
                                 Eigen::Translation3d(-mobility.bodies[farSiteOwner].center));
    }
    return std::sqrt((energies - energies.mean()).square().mean());
}

double AssociationPlan::computeArrivalRate(double distance) const {
    const double screening = model->getFarFieldFunction(model->types[0], model->types[1]).screening;
    const SiteSet first = averageCharges(model->types[0].farSites, mobility.bodies[0].center, screening);
    const SiteSet second = averageCharges(model->types[1].farSites, mobility.bodies[1].center, screening);
    // The midpoint rule in 1 / r, in which the range is finite.
    constexpr int PointCount = 1000;
    double sum = 0;
    for (int i = 0; i < PointCount; i++) {
        const double r = distance * PointCount / (i + 0.5);
        const double energy =
            farSiteOwner >= 0
                ? computeFarEnergy(first, second, Eigen::Isometry3d(Eigen::Translation3d(r, 0, 0)))
                : 0;
        sum += std::exp(energy) / (mobility.getMeanTranslation() - mobility.computeReduction(r).first);
    }
    return 4 * std::numbers::pi * distance * PointCount / sum;
}

void AssociationPlan::planBoundaries(double minRadius) {
    startRadius = minRadius;
    while (computeAnisotropy(startRadius) > MaxAnisotropy)
        startRadius *= 1.05;
    escapeRadius = EscapeRatio * startRadius;
    arrivalRate = computeArrivalRate(startRadius);
    if (!(arrivalRate > 0 && std::isfinite(arrivalRate)))
        throwException("computeAssociationRate: the rate of first arrival at ", startRadius, " nm is ",
                       arrivalRate,
                       ", but must be positive and finite. The far fields of the types are too strong.");
    // The probability is k(startRadius) / k(r). This quadratic in 1 / r is exact at two distances.
    constexpr double OuterRatio = 1.25;
    const double inner = arrivalRate / computeArrivalRate(escapeRadius);
    const double outer = OuterRatio * arrivalRate / computeArrivalRate(OuterRatio * escapeRadius);
    const double curvature = (inner - outer) / (1 - 1 / OuterRatio);
    returnCoefficients = {inner - curvature, curvature};
}

} // namespace GridBodyPlugin
