#include "gridbody/internal/dynamics/SystemChecks.h"
#include "OpenMM.h"
#include "gridbody/RigidIntegrator.h"
#include "gridbody/internal/Errors.h"
#include "openmm/internal/ForceImpl.h"

namespace GridBodyPlugin {

namespace {

template <class Barostat, class... Others>
std::optional<bool> getScalesMolecules(const OpenMM::Force& force) {
    if (const auto* barostat = dynamic_cast<const Barostat*>(&force))
        return barostat->getScaleMoleculesAsRigid();
    if constexpr (sizeof...(Others) > 0)
        return getScalesMolecules<Others...>(force);
    return std::nullopt;
}

bool hasOnlyRigidIntegrators(const OpenMM::Integrator& integrator) {
    const auto* compound = dynamic_cast<const OpenMM::CompoundIntegrator*>(&integrator);
    for (int i = 0; compound != nullptr && i < compound->getNumIntegrators(); i++)
        if (!hasOnlyRigidIntegrators(compound->getIntegrator(i)))
            return false;
    return compound != nullptr || dynamic_cast<const RigidIntegrator*>(&integrator) != nullptr;
}

bool containsBodies(const OpenMM::Force& force) {
    if (const auto* gridForce = dynamic_cast<const GridBodyForce*>(&force))
        return gridForce->getNumBodies() > 0;
    if (const auto* container = dynamic_cast<const OpenMM::CustomCVForce*>(&force))
        for (int i = 0; i < container->getNumCollectiveVariables(); i++)
            if (containsBodies(container->getCollectiveVariable(i)))
                return true;
    if (const auto* container = dynamic_cast<const OpenMM::ATMForce*>(&force))
        for (int i = 0; i < container->getNumForces(); i++)
            if (containsBodies(container->getForce(i)))
                return true;
    return false;
}

} // namespace

std::optional<bool> getBarostatScalesMolecules(const OpenMM::Force& force) {
    using namespace OpenMM;
    return getScalesMolecules<MonteCarloBarostat, MonteCarloAnisotropicBarostat, MonteCarloMembraneBarostat,
                              MonteCarloFlexibleBarostat>(force);
}

void validateThermostatsAndBarostats(const BodyList& bodies, const OpenMM::System& system) {
    for (int i = 0; i < system.getNumForces() && !bodies.bodies.empty(); i++) {
        const OpenMM::Force& force = system.getForce(i);
        if (getBarostatScalesMolecules(force) == false)
            throwException("Force ", i, " (", force.getName(),
                           ") scales particles individually, which would deform ",
                           "rigid bodies. Call setScaleMoleculesAsRigid(True).");
        if (dynamic_cast<const OpenMM::AndersenThermostat*>(&force) == nullptr)
            continue;
        const ConstrainedPairs constrained(system);
        for (size_t body = 0; body < bodies.bodies.size(); body++)
            if (constrained.findUnconstrainedPair(*bodies.bodies[body].particles))
                throwException("Force ", i,
                               " is an AndersenThermostat, which redraws the velocities of the particles ",
                               "of body ", body,
                               " separately and so cools the body. Use RigidLangevinIntegrator instead, or ",
                               "add the bodies with constrained=True.");
    }
}

ForceModels validateNestedForces(OpenMM::ContextImpl& context) {
    const OpenMM::System& system = context.getSystem();
    ForceModels models;
    for (const OpenMM::ForceImpl* impl : context.getForceImpls())
        for (const OpenMM::Force* inner : impl->getContainedForces()) {
            const std::string& containerName = impl->getOwner().getName();
            const std::string& innerName = inner->getName();
            const bool hasBodies = containsBodies(*inner);
            const auto* force = dynamic_cast<const GridBodyForce*>(inner);
            if (force == nullptr && hasBodies)
                throwException("A GridBodyForce with bodies is inside ", innerName, ", which is inside ",
                               containerName, "; bodies can be nested one level deep only.");
            if (force == nullptr)
                continue;
            if (isPeriodic(system) && !impl->getOwner().usesPeriodicBoundaryConditions())
                throwException(
                    "The System is periodic, but the GridBodyForce inside ", containerName,
                    " does not inherit periodicity. Call its setUsesPeriodicBoundaryConditions(True).");
            models.push_back(std::make_shared<const ForceModel>(*force, system));
            if (!hasOnlyRigidIntegrators(context.getIntegrator()))
                models.back()->validateBodyConstraints(system);
        }
    return models;
}

} // namespace GridBodyPlugin
