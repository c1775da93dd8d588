#pragma once

#include "gridbody/Matrix.h"
#include "openmm/System.h"
#include "openmm/internal/ContextImpl.h"
#include <optional>
#include <set>

// Properties of OpenMM's System and Context, in the forms that this plugin uses.

namespace GridBodyPlugin {

/** Return whether any force in a System uses periodic boundary conditions. */
bool isPeriodic(const OpenMM::System& system);

Matrix3 getBox(OpenMM::ContextImpl& context);

OpenMM::ContextImpl& getContextImpl(OpenMM::Context& context);

/** List each constraint's two particles and its length. */
std::vector<std::tuple<int, int, double>> listConstraints(const OpenMM::System& system);

/** The pairs of particles that a System constrains. */
class ConstrainedPairs {
public:
    explicit ConstrainedPairs(const OpenMM::System& system);

    /** Find two of the particles that have no constraint between them. */
    std::optional<std::pair<int, int>> findUnconstrainedPair(const std::vector<int>& particles) const;

private:
    std::set<std::pair<int, int>> pairs;
};

} // namespace GridBodyPlugin
