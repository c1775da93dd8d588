#include "gridbody/internal/force/SystemQueries.h"
#include "openmm/Force.h"
#include "openmm/OpenMMException.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

/** OpenMM exposes the implementation of a Context to subclasses of Force only. */
class ContextAccess : public OpenMM::Force {
public:
    using Force::getContextImpl;

protected:
    OpenMM::ForceImpl* createImpl() const override { return nullptr; }
};

} // namespace

bool isPeriodic(const OpenMM::System& system) {
    try {
        return system.usesPeriodicBoundaryConditions();
    } catch (const OpenMM::OpenMMException&) {
        // No force is periodic, and one from another plugin does not implement the query.
        return false;
    }
}

Matrix3 getBox(OpenMM::ContextImpl& context) {
    Matrix3 box;
    context.getPeriodicBoxVectors(box[0], box[1], box[2]);
    return box;
}

OpenMM::ContextImpl& getContextImpl(OpenMM::Context& context) {
    return ContextAccess().getContextImpl(context);
}

std::vector<std::tuple<int, int, double>> listConstraints(const OpenMM::System& system) {
    std::vector<std::tuple<int, int, double>> constraints(system.getNumConstraints());
    for (int i = 0; i < system.getNumConstraints(); i++) {
        auto& [a, b, distance] = constraints[i];
        system.getConstraintParameters(i, a, b, distance);
    }
    return constraints;
}

ConstrainedPairs::ConstrainedPairs(const OpenMM::System& system) {
    for (const auto& [a, b, distance] : listConstraints(system))
        pairs.insert(std::minmax(a, b));
}

std::optional<std::pair<int, int>>
ConstrainedPairs::findUnconstrainedPair(const std::vector<int>& particles) const {
    for (size_t i = 0; i < particles.size(); i++)
        for (size_t j = 0; j < i; j++)
            if (!pairs.contains(std::minmax(particles[i], particles[j])))
                return std::pair(particles[j], particles[i]);
    return std::nullopt;
}

} // namespace GridBodyPlugin
