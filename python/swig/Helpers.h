#pragma once

#include "OpenMMGridBody.h"
#include "openmm/CustomNonbondedForce.h"

// Adapters for calls that are too slow one by one from Python, and for types that SWIG cannot convert.

namespace GridBodyPlugin {

/** Append particles to a System and return the index of the first. */
int addParticles(OpenMM::System& system, const std::vector<double>& masses);

/** Get the address of a grid's values, for a NumPy view. */
size_t getValuesAddress(const Grid& grid);

/** Append `count` particles to a force. `parameters` has one row of per-particle parameters for each. */
void addNonbondedParticles(OpenMM::CustomNonbondedForce& force, const std::vector<double>& parameters,
                           int count);

std::vector<std::string> listGridKeys(const BodyType& type, bool potentials);
Grid getGridByKey(const BodyType& type, bool potentials, const std::string& key);

std::vector<std::string> listSiteKeys(const BodyType& type, bool effective);
SiteSet getSiteSet(const BodyType& type, bool effective, const std::string& key);

std::vector<std::string> listParameterNames(const ParticleSet& set);
std::vector<double> getParameterValues(const ParticleSet& set, const std::string& name);
void setParameterValues(ParticleSet& set, const std::string& name, const std::vector<double>& values);

/** Collects the groups for makeRigid(), and calls it. */
class RigidGroups {
public:
    void add(const AtomGroup& group) { groups.push_back(group); }
    /** Call makeRigid(), and return the positions extended by those of any new particles. */
    std::vector<Vec3> apply(OpenMM::System& system, GridBodyForce& force, const std::vector<Vec3>& positions,
                            double friction, bool constrained) const;

private:
    std::vector<AtomGroup> groups;
};

/** Cast an object to one of this plugin's classes. Returns null if it has another class. */
template <class Derived, class Base>
Derived* downcast(Base* object) {
    return dynamic_cast<Derived*>(object);
}

} // namespace GridBodyPlugin
