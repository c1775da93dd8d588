#pragma once

#include "GridSampler.h"
#include "gridbody/internal/force/EnergyModel.h"
#include "lepton/ExpressionProgram.h"

namespace GridBodyPlugin {

/** Converts samples of a potential to the energy of one particle of a set, and its gradient. */
class ParticleEnergy {
public:
    ParticleEnergy(const EnergyModel::Set& set, std::map<std::string, double> globalParameters)
        : set(set), variables(std::move(globalParameters)) {
        if (!set.expression)
            return;
        programs = {set.expression->energy.createProgram(), set.expression->slope.createProgram()};
        for (const Lepton::ParsedExpression& derivative : set.expression->derivatives)
            programs.push_back(derivative.createProgram());
        derivatives.resize(set.expression->derivatives.size());
    }

    /** Select the particle with this index in the set for the following samples. */
    void selectParticle(size_t index) {
        weight = set.definition.weights[index];
        for (const auto& [name, values] : set.definition.parameters)
            variables[name] = values[index];
    }

    Sample operator()(const Sample& sample) {
        if (programs.empty())
            return {weight * sample.value, weight * sample.gradient};
        if (!sample.isInterior)
            return {};
        variables[ParticleExpression::Value] = sample.value;
        for (size_t i = 0; i < derivatives.size(); i++)
            derivatives[i] += weight * programs[2 + i].evaluate(variables);
        return {weight * programs[0].evaluate(variables),
                weight * programs[1].evaluate(variables) * sample.gradient};
    }

    /**
     * The derivatives of the energy with respect to the global parameters, summed over all samples so far.
     */
    std::vector<double> derivatives;

private:
    const EnergyModel::Set& set;
    std::map<std::string, double> variables;
    /** The energy, its slope, and then the derivatives. */
    std::vector<Lepton::ExpressionProgram> programs;
    double weight = 0;
};

} // namespace GridBodyPlugin
