#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/EnergyModel.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

namespace {

template <class Value>
void insertKeys(std::set<std::string>& keys, const std::map<std::string, Value>& entries) {
    std::ranges::copy(std::views::keys(entries), std::inserter(keys, keys.end()));
}

std::string formatKeys(const std::set<std::string>& keys) {
    std::string list;
    for (const std::string& key : keys)
        list += (list.empty() ? "'" : ", '") + key + "'";
    return list.empty() ? "none" : list;
}

} // namespace

std::set<std::string> listKeysOfBodiesAndFields(const GridBodyForce& force) {
    std::set<std::string> keys;
    for (int i = 0; i < force.getNumBodyTypes(); i++) {
        insertKeys(keys, force.getBodyType(i).getDensities());
        insertKeys(keys, force.getBodyType(i).getSites());
        insertKeys(keys, force.getBodyType(i).getPotentials());
        if (force.getBodyType(i).hasFarField())
            keys.emplace(ChargeKey);
    }
    for (int i = 0; i < force.getNumFixedPotentials(); i++)
        keys.insert(force.getFixedPotentialParameters(i).key);
    return keys;
}

void validateKeys(const GridBodyForce& force) {
    std::set<std::string> sourceKeys;
    std::set<std::string> receiverKeys;
    for (int i = 0; i < force.getNumBodyTypes(); i++) {
        const BodyType& type = force.getBodyType(i);
        insertKeys(receiverKeys, type.getDensities());
        insertKeys(receiverKeys, type.getSites());
        insertKeys(sourceKeys, type.getPotentials());
        // A type that was built for a solvent has no grids under "charge" if it is uncharged.
        if (type.hasSolvent() || type.hasFarField())
            receiverKeys.insert(*sourceKeys.emplace(ChargeKey).first);
    }
    for (int i = 0; i < force.getNumParticleSets(); i++)
        receiverKeys.insert(force.getParticleSetParameters(i).key);

    for (int i = 0; i < force.getNumFixedPotentials(); i++) {
        const std::string& key = force.getFixedPotentialParameters(i).key;
        sourceKeys.insert(key);
        if (!receiverKeys.contains(key))
            throwException("Fixed potential ", i,
                           " acts on nothing: no density or particle set has its key '", key,
                           "'. Their keys are: ", formatKeys(receiverKeys), ".");
    }
    for (int i = 0; i < force.getNumParticleSets() && !sourceKeys.empty(); i++)
        if (const std::string& key = force.getParticleSetParameters(i).key; !sourceKeys.contains(key))
            throwException("Particle set ", i, " interacts with nothing: no potential has its key '", key,
                           "'. The keys of the potentials are: ", formatKeys(sourceKeys), ".");
    for (const std::string& key : force.getInteractionKeys())
        if (!sourceKeys.contains(key) && !receiverKeys.contains(key))
            throwException("Key '", key,
                           "' has a scale or an interaction, but no grid or particle set uses this key.");
}

} // namespace GridBodyPlugin
