#include "Helpers.h"

namespace GridBodyPlugin {

namespace {

const std::map<std::string, Grid>& getGrids(const BodyType& type, bool potentials) {
    return potentials ? type.getPotentials() : type.getDensities();
}

template <class Value>
std::vector<std::string> listKeys(const std::map<std::string, Value>& entries) {
    std::vector<std::string> names;
    names.reserve(entries.size());
    for (const auto& [name, value] : entries)
        names.push_back(name);
    return names;
}

} // namespace

int addParticles(OpenMM::System& system, const std::vector<double>& masses) {
    const int first = system.getNumParticles();
    for (const double mass : masses)
        system.addParticle(mass);
    return first;
}

size_t getValuesAddress(const Grid& grid) {
    return reinterpret_cast<size_t>(grid.getValues().data());
}

void addNonbondedParticles(OpenMM::CustomNonbondedForce& force, const std::vector<double>& parameters,
                           int count) {
    const int width = force.getNumPerParticleParameters();
    for (auto next = parameters.begin(); count > 0 && parameters.end() - next >= width;
         count--, next += width)
        force.addParticle({next, next + width});
}

std::vector<std::string> listGridKeys(const BodyType& type, bool potentials) {
    return listKeys(getGrids(type, potentials));
}

Grid getGridByKey(const BodyType& type, bool potentials, const std::string& key) {
    return getGrids(type, potentials).at(key);
}

std::vector<std::string> listSiteKeys(const BodyType& type, bool effective) {
    return listKeys(effective ? type.getEffectiveSites() : type.getSites());
}

SiteSet getSiteSet(const BodyType& type, bool effective, const std::string& key) {
    return (effective ? type.getEffectiveSites() : type.getSites()).at(key);
}

std::vector<std::string> listParameterNames(const ParticleSet& set) {
    return listKeys(set.parameters);
}

std::vector<double> getParameterValues(const ParticleSet& set, const std::string& name) {
    return set.parameters.at(name);
}

void setParameterValues(ParticleSet& set, const std::string& name, const std::vector<double>& values) {
    set.parameters[name] = values;
}

std::vector<Vec3> RigidGroups::apply(OpenMM::System& system, GridBodyForce& force,
                                     const std::vector<Vec3>& positions, double friction,
                                     bool constrained) const {
    std::vector<Vec3> extended = positions;
    makeRigid(system, force, extended, groups, friction, constrained);
    return extended;
}

} // namespace GridBodyPlugin
