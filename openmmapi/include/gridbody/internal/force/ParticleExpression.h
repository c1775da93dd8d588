#pragma once

#include "gridbody/GridBodyForce.h"
#include "lepton/ParsedExpression.h"

namespace GridBodyPlugin {

/** The energy expression of a ParticleSet, and its derivatives. */
struct ParticleExpression {
    /** The variable that holds the sampled value of the potential. */
    static constexpr const char* Value = "value";

    /** Throw unless a set's expression, if it has one, can be parsed. */
    static void validateSyntax(int index, const ParticleSet& set);

    /** @param derivativeNames  the global parameters with respect to which the energy is differentiated */
    ParticleExpression(int index, const ParticleSet& set, const std::map<std::string, double>& globals,
                       const std::vector<std::string>& derivativeNames);

    Lepton::ParsedExpression energy, slope;
    std::vector<Lepton::ParsedExpression> derivatives;
};

} // namespace GridBodyPlugin
