#include "gridbody/internal/force/EnergyModel.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/GridSupport.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

namespace {

bool isZero(const Grid& grid) {
    return std::ranges::all_of(grid.getValues(), [](double value) { return value == 0; });
}

void sortAndDeduplicate(std::vector<std::pair<int, int>>& pairs) {
    std::ranges::sort(pairs);
    pairs.erase(std::ranges::unique(pairs).begin(), pairs.end());
}

/** Look a value up in a cache, then in the cache of the previous model, and compute it otherwise. */
template <class Key, class Value, class Compute>
const Value& getCached(std::map<Key, Value>& cache, const std::map<Key, Value>* previous, const Key& key,
                       Compute compute) {
    if (!cache.contains(key))
        cache.emplace(key, previous != nullptr && previous->contains(key) ? previous->at(key) : compute());
    return cache.at(key);
}

/** The internal key under which the sources of a far field sample other bodies' grids. */
constexpr std::string_view SourceKey{"charge\0sources", 14};

EnergyModel::Potential createZeroPotential() {
    return {Grid({0}, {1, 1, 1}, {}, diagonalMatrix(1, 1, 1)), -1};
}

} // namespace

bool EnergyModel::Fixed::actsOnType(int type) const {
    return definition.types.empty() || std::ranges::contains(definition.types, type);
}

EnergyModel::EnergyModel(const GridBodyForce& force, Population population, const EnergyModel* previous)
    : bodyTypes(std::move(population.bodyTypes)), periodic(population.periodic),
      numReplicas(population.numReplicas), bodiesPerReplica(getNumBodies() / numReplicas),
      particlesPerReplica(population.numParticles / numReplicas) {
    for (int i = 0; i < force.getNumGlobalParameters(); i++)
        globalDefaults[force.getGlobalParameterName(i)] = force.getGlobalParameterDefaultValue(i);
    for (int i = 0; i < force.getNumEnergyParameterDerivatives(); i++)
        derivativeNames.push_back(force.getEnergyParameterDerivativeName(i));
    for (int i = 0; i < force.getNumParticleSets(); i++)
        if (const ParticleSet& set = force.getParticleSetParameters(i); !set.expression.empty())
            expressionKeys.insert(set.key);
    for (int i = 0; i < force.getNumBodyTypes(); i++)
        for (const std::string& key : std::views::keys(force.getBodyType(i).getPotentials()))
            if (force.getBodyType(i).hasSolvent() && key.starts_with(std::string(ChargeKey) + "/"))
                correctionKeys.insert(key);
    for (int i = 0; i < force.getNumBodyTypes(); i++)
        hasFarFields = hasFarFields || force.getBodyType(i).hasFarField();
    for (int i = 0; i < force.getNumBodyTypes(); i++)
        types.push_back(createType(force, force.getBodyType(i), previous));
    for (const int type : bodyTypes)
        types[type].numBodies++;
    validateReplicas(population.numParticles);
    for (int i = 0; i < force.getNumFixedPotentials(); i++) {
        const FixedPotential& potential = force.getFixedPotentialParameters(i);
        const int key = internKey(force, potential.key);
        if (!isZero(potential.grid) || expressionKeys.contains(potential.key))
            fixedPotentials.push_back({potential, key});
    }
    addParticleSets(force, population.numParticles);
    addFarFields(force);
    addChargeCorrections(force);
    addExclusions(force, population.numParticles);
    validateSolvents();
    selectFarFieldConstants();
    computeCutoffs();
}

void EnergyModel::validateReplicas(int numParticles) const {
    if (getNumBodies() % numReplicas != 0 || numParticles % numReplicas != 0)
        throwException("GridBodyForce: there are ", getNumBodies(), " bodies and ", numParticles,
                       " particles; each must be a multiple of the ", numReplicas, " replicas.");
    for (int i = bodiesPerReplica; i < getNumBodies(); i++)
        if (bodyTypes[i] != bodyTypes[i % bodiesPerReplica])
            throwException("Body ", i, ": the type is ", bodyTypes[i], ", but must equal that of body ",
                           i % bodiesPerReplica, ", which has the same index in the first replica.");
}

int EnergyModel::internKey(const GridBodyForce& force, const std::string& key) {
    const auto [entry, isNew] = keyIndices.emplace(key, keys.size());
    if (isNew) {
        keys.push_back(key);
        Interaction& interaction = interactions.emplace_back(force.getInteraction(getBaseKey(key)));
        // One direction alone would omit a term of the sum that addFarFields() describes.
        if (hasFarFields && getBaseKey(key) == ChargeKey && interaction.pairRule == GridBodyForce::OneWay)
            interaction.pairRule = GridBodyForce::Symmetric;
    }
    return entry->second;
}

EnergyModel::Type EnergyModel::createType(const GridBodyForce& force, const BodyType& definition,
                                          const EnergyModel* previous) {
    Type type{definition};
    const auto addSites = [&](const std::string& key, const SiteSet& sites) {
        const auto effective = definition.getEffectiveSites().find(key);
        const SiteSet& pairSites =
            effective != definition.getEffectiveSites().end() ? effective->second : sites;
        type.fieldSites.emplace(internKey(force, key), sites);
        type.sites.emplace(internKey(force, key), pairSites);
        type.siteRadius = std::max(type.siteRadius, pairSites.getRadius());
    };
    for (const auto& [key, grid] : definition.getDensities())
        addSites(key, getCached(sitesOfDensities, previous != nullptr ? &previous->sitesOfDensities : nullptr,
                                grid, [&] { return SiteSet(grid); }));
    for (const auto& [key, sites] : definition.getSites())
        addSites(key, sites);
    for (const auto& [key, grid] : definition.getPotentials()) {
        const int keyIndex = internKey(force, key);
        const int width = getStencilWidthOfKey(keyIndex);
        double radius =
            getCached(supportRadii, previous != nullptr ? &previous->supportRadii : nullptr,
                      std::pair(grid, width), [&] { return computeSupportRadius(grid, width / 2); });
        if (expressionKeys.contains(key))
            radius = std::max(radius, computeCornerRadius(grid));
        type.potentials.emplace(keyIndex, Potential{grid, radius});
        type.potentialRadius = std::max(type.potentialRadius, radius);
    }
    return type;
}

void EnergyModel::addParticleSets(const GridBodyForce& force, int numParticles) {
    for (int i = 0; i < force.getNumParticleSets(); i++) {
        const ParticleSet& set = force.getParticleSetParameters(i);
        for (const int particle : set.particles)
            requireIndex(particle, numParticles, "Particle set ", i, ": a particle");
        particleSets.push_back({set, internKey(force, set.key), std::nullopt});
        if (!set.expression.empty())
            particleSets.back().expression.emplace(i, set, globalDefaults, derivativeNames);
    }
}

std::string EnergyModel::getBaseKey(const std::string& key) const {
    return correctionKeys.contains(key) || key == SourceKey ? std::string(ChargeKey) : key;
}

// A potential is a grid G plus a far field F, whose sources Q also stand in for the body's sites q. By
// reciprocity, q_a.F_b = Q_b.(G_a + F_a), so the energy of a pair is q_a.G_b + Q_b.G_a + Q_a.F_b. The mean of
// this and its mirror image has one ordinary key for q, one for Q, and a far-field sum over few points.
void EnergyModel::addFarFields(const GridBodyForce& force) {
    if (!hasFarFields)
        return;
    farFieldKey = internKey(force, std::string(ChargeKey));
    const int sourceKey = internKey(force, std::string(SourceKey));
    for (Type& type : types) {
        if (!type.definition.hasFarField()) {
            if (type.sites.contains(farFieldKey))
                type.farSites = type.sites.at(farFieldKey);
            continue;
        }
        type.farSites = type.definition.getFarField().sources;
        type.farCutoff = type.definition.getFarField().cutoff;
        type.sites.emplace(sourceKey, type.farSites);
        type.siteRadius = std::max(type.siteRadius, type.farSites.getRadius());
        if (type.potentials.contains(farFieldKey))
            type.potentials.emplace(sourceKey, type.potentials.at(farFieldKey));
        // The pair rule and the neighbor search must count a far field without a grid as a potential.
        type.potentials.emplace(farFieldKey, createZeroPotential());
        type.potentialRadius = std::max(type.potentialRadius, 0.0);
    }
}

void EnergyModel::addChargeCorrections(const GridBodyForce& force) {
    for (const std::string& name : correctionKeys) {
        const int base = internKey(force, std::string(ChargeKey));
        const int key = internKey(force, name);
        for (Type& type : types) {
            if (type.sites.contains(base))
                type.sites.emplace(key, type.sites.at(base));
            // The pair rule must weight a correction like the potential that it corrects.
            if (type.potentials.contains(base))
                type.potentials.emplace(key, createZeroPotential());
        }
        for (int i = 0; i < force.getNumParticleSets(); i++) {
            if (particleSets[i].key != base)
                continue;
            if (particleSets[i].expression)
                throwException(
                    "Particle set ", i, " has an expression under the key '", ChargeKey,
                    "', whose potential is a sum of several grids at this low ionic strength. ",
                    "Use weights without an expression, or build the types with a shorter cutoff.");
            particleSets.push_back({force.getParticleSetParameters(i), key, std::nullopt});
        }
    }
}

void EnergyModel::addExclusions(const GridBodyForce& force, int numParticles) {
    for (int i = 0; i < force.getNumBodyExclusions(); i++) {
        const auto [a, b] = force.getBodyExclusionParameters(i);
        bodyExclusions.insert(bodyExclusions.end(), {{a, b}, {b, a}});
    }
    for (int i = 0; i < force.getNumParticleExclusions(); i++) {
        const auto [body, particle] = force.getParticleExclusionParameters(i);
        requireIndex(particle, numParticles, "Particle exclusion ", i, ": the particle");
        particleExclusions.emplace_back(particle, body);
    }
    for (int body = 0; body < force.getNumBodies(); body++)
        for (const int particle : force.getBodyParameters(body).particles)
            particleExclusions.emplace_back(particle, body);
    sortAndDeduplicate(bodyExclusions);
    sortAndDeduplicate(particleExclusions);
}

void EnergyModel::validateSolvents() const {
    const auto hasSolvent = [](const Type& type) {
        return type.numBodies > 0 && type.definition.hasSolvent();
    };
    const auto first = std::ranges::find_if(types, hasSolvent);
    for (auto other = first; other != types.end(); ++other) {
        if (!hasSolvent(*other))
            continue;
        for (const auto& [name, member, unit] :
             {std::tuple("ionicStrength", &Solvent::ionicStrength, " mol/L"),
              {"temperature", &Solvent::temperature, " K"},
              {"dielectric", &Solvent::dielectric, ""},
              {"viscosity", &Solvent::viscosity, " mPa s"}}) {
            const double expected = first->definition.getSolvent().*member;
            const double actual = other->definition.getSolvent().*member;
            if (std::abs(actual - expected) > 1e-6 * expected)
                throwException("Body types ", first - types.begin(), " and ", other - types.begin(),
                               " were built for different solvents: ", name, " is ", expected, unit, " and ",
                               actual, unit, ". Build all types with the same solvent.");
        }
    }
}

void EnergyModel::selectFarFieldConstants() {
    for (size_t index = 0; index < types.size(); index++) {
        if (types[index].numBodies == 0 || !types[index].hasFarField())
            continue;
        const FarField& field = types[index].definition.getFarField();
        if (coulombConstant == 0) {
            coulombConstant = field.coulombConstant;
            screening = field.screening;
        }
        if (std::abs(field.coulombConstant - coulombConstant) > 1e-5 * coulombConstant ||
            std::abs(field.screening - screening) > 1e-5 * screening)
            throwException("Body type ", index, ": the far field has coulombConstant ", field.coulombConstant,
                           " and screening ", field.screening, ", but must have those of the earlier types, ",
                           coulombConstant, " and ", screening, ".");
    }
}

int EnergyModel::getStencilWidthOfKey(int key) const {
    return getStencilWidth(interactions[key].interpolation);
}

double EnergyModel::getPairWeight(int a, int b, int key) const {
    const bool hasReverse = getTypeOfBody(a).potentials.contains(key) && getTypeOfBody(b).sites.contains(key);
    const GridBodyForce::PairRule rule = interactions[key].pairRule;
    if (!hasReverse || rule == GridBodyForce::Sum)
        return 1;
    if (rule == GridBodyForce::Symmetric || a == b)
        return 0.5;
    return a < b ? 1 : 0;
}

double EnergyModel::getFarFieldWeight(int a, int b) const {
    if (!getTypeOfBody(a).hasFarField())
        return getPairWeight(a, b, farFieldKey);
    return interactions[farFieldKey].pairRule == GridBodyForce::Sum ? 1 : 0.5;
}

bool EnergyModel::excludesBody(int a, int b) const {
    return a == b || std::ranges::binary_search(bodyExclusions, std::pair(a, b));
}

bool EnergyModel::excludesParticle(int body, int particle) const {
    return std::ranges::binary_search(particleExclusions, std::pair(particle, body));
}

std::vector<double> EnergyModel::computeKeyScales(const std::map<std::string, double>& parameters) const {
    std::vector<double> scales;
    scales.reserve(keys.size());
    for (const Interaction& interaction : interactions)
        scales.push_back(interaction.scaleParameter.empty() ? 1 : parameters.at(interaction.scaleParameter));
    return scales;
}

} // namespace GridBodyPlugin
