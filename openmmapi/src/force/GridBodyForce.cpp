#include "gridbody/GridBodyForce.h"
#include "gridbody/internal/FrameSites.h"
#include "gridbody/internal/GridChecks.h"
#include "gridbody/internal/force/ForceKernels.h"
#include "gridbody/internal/force/GridBodyForceImpl.h"
#include <algorithm>
#include <numeric>
#include <ranges>

// Validation that needs no System happens here, in the setters. ForceModel performs the rest.

namespace GridBodyPlugin {

namespace {

template <class Items>
auto& getItem(Items& items, int index, const char* what) {
    requireIndex(index, items.size(), "GridBodyForce: the ", what);
    return items[index];
}

template <class Item>
int appendItem(std::vector<Item>& items, const Item& item) {
    items.push_back(item);
    return static_cast<int>(items.size()) - 1;
}

void validateParticles(const char* owner, int index, const std::vector<int>& particles, size_t numValues,
                       const char* values) {
    if (numValues != particles.size())
        throwException(owner, " ", index, " has ", particles.size(), " particles and ", numValues, " ",
                       values, "; there must be one for each particle.");
    std::vector<int> sorted = particles;
    std::ranges::sort(sorted);
    if (!sorted.empty() && sorted[0] < 0)
        throwException(owner, " ", index, ": a particle index is ", sorted[0], ", but must not be negative.");
    const auto duplicate = std::ranges::adjacent_find(sorted);
    if (duplicate != sorted.end())
        throwException(owner, " ", index, " lists particle ", *duplicate, " twice; each may appear once.");
}

void validateValues(const char* owner, int index, const std::vector<int>& particles,
                    const std::vector<double>& values, const std::string& what, bool mayBeNegative) {
    validateParticles(owner, index, particles, values.size(), (what + "s").c_str());
    for (size_t i = 0; i < values.size(); i++)
        if (!std::isfinite(values[i]) || (values[i] < 0 && !mayBeNegative))
            throwException(owner, " ", index, ": the ", what, " of particle ", particles[i], " is ",
                           values[i], ", but must be finite", mayBeNegative ? "." : " and not negative.");
}

void validateParticleSet(int index, const ParticleSet& set) {
    validateValues("Particle set", index, set.particles, set.weights, "weight", true);
    for (const auto& [name, values] : set.parameters)
        validateValues("Particle set", index, set.particles, values, "'" + name + "' value", true);
    if (set.expression.empty() && !set.parameters.empty())
        throwException("Particle set ", index, " has the parameter '", set.parameters.begin()->first,
                       "' but no expression.");
    ParticleExpression::validateSyntax(index, set);
}

void validateDiffusion(int index, const ParticleDiffusion& entry) {
    validateValues("Particle diffusion", index, entry.particles, entry.coefficients, "coefficient", false);
    requirePositive(formatMessage("Particle diffusion ", index, ": the temperature"), entry.temperature);
}

void validateFriction(int index, const ParticleFriction& entry) {
    validateValues("Particle friction", index, entry.particles, entry.rates, "rate", false);
}

std::pair<int, int> createBodyExclusion(int body1, int body2, size_t numBodies) {
    requireIndex(body1, numBodies, "Body exclusion: a body");
    requireIndex(body2, numBodies, "Body exclusion: a body");
    if (body1 == body2)
        throwException("Body exclusion: body1 and body2 must differ, but both are ", body1, ".");
    return {body1, body2};
}

std::pair<int, int> createParticleExclusion(int body, int particle, size_t numBodies) {
    requireIndex(body, numBodies, "Particle exclusion: the body");
    if (particle < 0)
        throwException("Particle exclusion: the particle index is ", particle, ", but must not be negative.");
    return {body, particle};
}

void validateInterpolation(GridBodyForce::Interpolation method) {
    if (method != GridBodyForce::Linear && method != GridBodyForce::Cubic)
        throwException("GridBodyForce: interpolation must be Linear or Cubic, got ", method, ".");
}

void validatePairRule(GridBodyForce::PairRule rule) {
    if (rule < GridBodyForce::Symmetric || rule > GridBodyForce::Sum)
        throwException("GridBodyForce: the pair rule must be Symmetric, OneWay or Sum, got ", rule, ".");
}

} // namespace

GridBodyForce::GridBodyForce() {
    setName("GridBodyForce");
}

void GridBodyForce::setInterpolation(Interpolation method) {
    validateInterpolation(method);
    interpolation = method;
}

void GridBodyForce::setPairRule(PairRule rule) {
    validatePairRule(rule);
    pairRule = rule;
}

void GridBodyForce::setGridGridForceGroup(int group) {
    if (group < -1 || group > 31)
        throwException("GridBodyForce: the grid-grid force group is ", group, ", but must be from -1 to 31.");
    gridGridGroup = group;
}

void GridBodyForce::setNumReplicas(int count) {
    requirePositive("GridBodyForce: the number of replicas", count);
    numReplicas = count;
}

int GridBodyForce::addBodyType(const BodyType& type) {
    if (getNumBodyTypes() == MaxTypes)
        throwException("addBodyType: the force has ", MaxTypes,
                       " body types, which is the limit. Let bodies share types.");
    return appendItem(types, type);
}

const BodyType& GridBodyForce::getBodyType(int index) const {
    return getItem(types, index, "body type");
}

void GridBodyForce::setBodyType(int index, const BodyType& type) {
    getItem(types, index, "body type") = type;
}

void GridBodyForce::validateBody(int index, const Body& body) const {
    requireIndex(body.type, types.size(), "Body ", index, ": the type");
    validateParticles("Body", index, body.particles, body.coordinates.size(), "coordinates");
    if (body.particles.size() < 3)
        throwException("Body ", index, " has ", body.particles.size(),
                       " particles and is therefore point-like or linear; ",
                       "at least three are needed to define an orientation.");
    if (body.makeup < BodyMakeup::FlexibleAtoms || body.makeup > BodyMakeup::Frame)
        throwException("Body ", index, ": the makeup is ", std::to_underlying(body.makeup),
                       ", but must be a BodyMakeup.");
    for (const Vec3& point : body.coordinates)
        if (!std::isfinite(point.dot(point)))
            throwException("Body ", index, ": a particle's coordinates are ", point, ", but must be finite.");
}

void GridBodyForce::validateBodyCapacity(int count) const {
    if (count > MaxBodies - getNumBodies())
        throwException("GridBodyForce has ", getNumBodies(), " bodies and is given ", count,
                       " more; the limit is ", MaxBodies, ".");
}

int GridBodyForce::addBody(const Body& body) {
    validateBodyCapacity(1);
    validateBody(getNumBodies(), body);
    return appendItem(bodies, body);
}

int GridBodyForce::addBody(int type, const std::vector<int>& particles) {
    if (particles.size() != 4)
        throwException("Body ", getNumBodies(), " has ", particles.size(), " particles and no coordinates; ",
                       "coordinates may be omitted only for the four frame particles of a type.");
    return addBody({.type = type,
                    .particles = particles,
                    .coordinates = getBodyType(type).getFrameCoordinates(),
                    .makeup = BodyMakeup::Frame});
}

int GridBodyForce::addFrameBodies(OpenMM::System& system, int type, int count, bool constrained,
                                  const std::vector<Vec3>& attached) {
    const BodyType& definition = getBodyType(type);
    requireNonNegative("GridBodyForce: the number of bodies to add", count);
    validateBodyCapacity(count);
    const int first = getNumBodies();
    Body body{type, {}, definition.getFrameCoordinates(), BodyMakeup::Frame};
    body.coordinates.insert(body.coordinates.end(), attached.begin(), attached.end());
    // Placeholder indices allow validation before the System is modified.
    body.particles.resize(body.coordinates.size());
    std::ranges::iota(body.particles, 0);
    validateBody(first, body);
    for (int n = 0; n < count; n++) {
        body.particles = addFrameParticles(system, definition, constrained);
        for (const Vec3& point : attached) {
            body.particles.push_back(system.addParticle(0));
            if (constrained)
                attachVirtualSite(system, body.particles.back(), point, body.particles, body.coordinates);
        }
        bodies.push_back(body);
    }
    return first;
}

const Body& GridBodyForce::getBodyParameters(int index) const {
    return getItem(bodies, index, "body");
}

void GridBodyForce::setBodyParameters(int index, const Body& body) {
    validateBody(index, body);
    getItem(bodies, index, "body") = body;
}

void GridBodyForce::validateFixedPotential(int index, const FixedPotential& potential) const {
    const std::string name = formatMessage("Fixed potential ", index, " ('", potential.key, "')");
    requireUnit(name, potential.grid);
    validateFixedGrid(name, potential);
    for (const int type : potential.types)
        requireIndex(type, types.size(), name, ": a type");
}

int GridBodyForce::addFixedPotential(const FixedPotential& potential) {
    validateFixedPotential(getNumFixedPotentials(), potential);
    return appendItem(fixedPotentials, potential);
}

const FixedPotential& GridBodyForce::getFixedPotentialParameters(int index) const {
    return getItem(fixedPotentials, index, "fixed potential");
}

void GridBodyForce::setFixedPotentialParameters(int index, const FixedPotential& potential) {
    validateFixedPotential(index, potential);
    getItem(fixedPotentials, index, "fixed potential") = potential;
}

int GridBodyForce::addParticleSet(const ParticleSet& set) {
    validateParticleSet(getNumParticleSets(), set);
    return appendItem(particleSets, set);
}

const ParticleSet& GridBodyForce::getParticleSetParameters(int index) const {
    return getItem(particleSets, index, "particle set");
}

void GridBodyForce::setParticleSetParameters(int index, const ParticleSet& set) {
    validateParticleSet(index, set);
    getItem(particleSets, index, "particle set") = set;
}

int GridBodyForce::addParticleDiffusion(const ParticleDiffusion& diffusion) {
    validateDiffusion(getNumParticleDiffusions(), diffusion);
    return appendItem(particleDiffusions, diffusion);
}

const ParticleDiffusion& GridBodyForce::getParticleDiffusionParameters(int index) const {
    return getItem(particleDiffusions, index, "particle diffusion");
}

void GridBodyForce::setParticleDiffusionParameters(int index, const ParticleDiffusion& diffusion) {
    validateDiffusion(index, diffusion);
    getItem(particleDiffusions, index, "particle diffusion") = diffusion;
}

int GridBodyForce::addParticleFriction(const ParticleFriction& friction) {
    validateFriction(getNumParticleFrictions(), friction);
    return appendItem(particleFrictions, friction);
}

const ParticleFriction& GridBodyForce::getParticleFrictionParameters(int index) const {
    return getItem(particleFrictions, index, "particle friction");
}

void GridBodyForce::setParticleFrictionParameters(int index, const ParticleFriction& friction) {
    validateFriction(index, friction);
    getItem(particleFrictions, index, "particle friction") = friction;
}

int GridBodyForce::addBodyExclusion(int body1, int body2) {
    return appendItem(bodyExclusions, createBodyExclusion(body1, body2, bodies.size()));
}

std::pair<int, int> GridBodyForce::getBodyExclusionParameters(int index) const {
    return getItem(bodyExclusions, index, "body exclusion");
}

void GridBodyForce::setBodyExclusionParameters(int index, int body1, int body2) {
    getItem(bodyExclusions, index, "body exclusion") = createBodyExclusion(body1, body2, bodies.size());
}

int GridBodyForce::addParticleExclusion(int body, int particle) {
    return appendItem(particleExclusions, createParticleExclusion(body, particle, bodies.size()));
}

std::pair<int, int> GridBodyForce::getParticleExclusionParameters(int index) const {
    return getItem(particleExclusions, index, "particle exclusion");
}

void GridBodyForce::setParticleExclusionParameters(int index, int body, int particle) {
    getItem(particleExclusions, index, "particle exclusion") =
        createParticleExclusion(body, particle, bodies.size());
}

bool GridBodyForce::hasGlobalParameter(const std::string& name) const {
    return std::ranges::contains(std::views::keys(globalParameters), name);
}

int GridBodyForce::addGlobalParameter(const std::string& name, double defaultValue) {
    if (name.empty() || hasGlobalParameter(name))
        throwException("addGlobalParameter: name must be non-empty and unique, got '", name, "'.");
    requireFinite("Global parameter '" + name + "'", defaultValue);
    return appendItem(globalParameters, {name, defaultValue});
}

const std::string& GridBodyForce::getGlobalParameterName(int index) const {
    return getItem(globalParameters, index, "global parameter").first;
}

double GridBodyForce::getGlobalParameterDefaultValue(int index) const {
    return getItem(globalParameters, index, "global parameter").second;
}

void GridBodyForce::setGlobalParameterDefaultValue(int index, double defaultValue) {
    requireFinite("Global parameter '" + getGlobalParameterName(index) + "'", defaultValue);
    globalParameters[index].second = defaultValue;
}

std::string GridBodyForce::getKeyScale(const std::string& key) const {
    return keyScales.contains(key) ? keyScales.at(key) : "";
}

void GridBodyForce::setKeyScale(const std::string& key, const std::string& parameter) {
    if (parameter.empty())
        keyScales.erase(key);
    else if (hasGlobalParameter(parameter))
        keyScales[key] = parameter;
    else
        throwException("Key '", key, "': the scale '", parameter,
                       "' is not a global parameter. Call addGlobalParameter() first.");
}

Interaction GridBodyForce::getInteraction(const std::string& key) const {
    const auto [rule, method] = hasInteraction(key) ? keyMethods.at(key) : std::pair(pairRule, interpolation);
    return {.pairRule = rule, .interpolation = method, .scaleParameter = getKeyScale(key)};
}

void GridBodyForce::setInteraction(const std::string& key, const Interaction& interaction) {
    validatePairRule(interaction.pairRule);
    validateInterpolation(interaction.interpolation);
    setKeyScale(key, interaction.scaleParameter);
    keyMethods[key] = {interaction.pairRule, interaction.interpolation};
}

std::vector<std::string> GridBodyForce::getInteractionKeys() const {
    std::vector<std::string> keys;
    std::ranges::set_union(std::views::keys(keyScales), std::views::keys(keyMethods),
                           std::back_inserter(keys));
    return keys;
}

void GridBodyForce::addEnergyParameterDerivative(const std::string& name) {
    if (!hasGlobalParameter(name))
        throwException("addEnergyParameterDerivative: name '", name,
                       "' is not a global parameter. Call addGlobalParameter() first.");
    if (!std::ranges::contains(derivativeNames, name))
        derivativeNames.push_back(name);
}

const std::string& GridBodyForce::getEnergyParameterDerivativeName(int index) const {
    return getItem(derivativeNames, index, "derivative");
}

std::map<std::string, double> GridBodyForce::getEnergyByKey(OpenMM::Context& context) const {
    auto& impl = dynamic_cast<GridBodyForceImpl&>(getImplInContext(context));
    const std::vector<double> energies = impl.computeBreakdown(getContextImpl(context)).byKey;
    std::map<std::string, double> byName;
    for (const auto& [key, energy] : std::views::zip(impl.getModel()->keys, energies))
        byName[impl.getModel()->getBaseKey(key)] += energy;
    return byName;
}

std::vector<double> GridBodyForce::getEnergyByBody(OpenMM::Context& context) const {
    return dynamic_cast<GridBodyForceImpl&>(getImplInContext(context))
        .computeBreakdown(getContextImpl(context))
        .byBody;
}

void GridBodyForce::updateParametersInContext(OpenMM::Context& context) {
    dynamic_cast<GridBodyForceImpl&>(getImplInContext(context))
        .updateParametersInContext(getContextImpl(context));
}

OpenMM::ForceImpl* GridBodyForce::createImpl() const {
    return new GridBodyForceImpl(*this);
}

} // namespace GridBodyPlugin
