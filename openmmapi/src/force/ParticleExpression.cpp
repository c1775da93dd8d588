#include "gridbody/internal/force/ParticleExpression.h"
#include "gridbody/internal/Errors.h"
#include "lepton/Exception.h"
#include "lepton/Operation.h"
#include "lepton/Parser.h"

namespace GridBodyPlugin {

namespace {

Lepton::ParsedExpression parseExpression(int index, const ParticleSet& set) {
    try {
        return Lepton::Parser::parse(set.expression).optimize();
    } catch (const Lepton::Exception& error) {
        throwException("Particle set ", index, ": the expression '", set.expression,
                       "' cannot be parsed: ", error.what());
    }
}

void findVariables(const Lepton::ExpressionTreeNode& node, std::vector<std::string>& names) {
    if (node.getOperation().getId() == Lepton::Operation::VARIABLE)
        names.push_back(node.getOperation().getName());
    for (const Lepton::ExpressionTreeNode& child : node.getChildren())
        findVariables(child, names);
}

} // namespace

void ParticleExpression::validateSyntax(int index, const ParticleSet& set) {
    if (!set.expression.empty())
        parseExpression(index, set);
}

ParticleExpression::ParticleExpression(int index, const ParticleSet& set,
                                       const std::map<std::string, double>& globals,
                                       const std::vector<std::string>& derivativeNames)
    : energy(parseExpression(index, set)), slope(energy.differentiate(Value).optimize()) {
    std::vector<std::string> names;
    findVariables(energy.getRootNode(), names);
    for (const std::string& name : names)
        if (const size_t definitionCount =
                (name == Value ? 1 : 0) + set.parameters.count(name) + globals.count(name);
            definitionCount != 1)
            throwException("Particle set ", index, ": the expression uses '", name, "', which has ",
                           definitionCount, " definitions. A variable must be exactly one of '", Value,
                           "', a parameter of the set and a global ", "parameter of the force.");
    for (const std::string& name : derivativeNames)
        derivatives.push_back(energy.differentiate(name).optimize());
}

} // namespace GridBodyPlugin
