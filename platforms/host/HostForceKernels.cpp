#include "HostForceKernels.h"
#include "PlatformData.h"

namespace GridBodyPlugin {

void HostForceKernel::setModel(std::shared_ptr<const ForceModel> newModel) {
    evaluator->setModel(newModel);
    model = std::move(newModel);
    fits.resize(model->bodies.size());
    poses.resize(model->bodies.size());
}

void HostForceKernel::fitBodies(const std::vector<Vec3>& positions) {
    runInParallel(threads, fits.size(), 16, 2, [&](size_t first, size_t end) {
        for (size_t index = first; index < end; index++) {
            const BodyShape& shape = model->shapes[model->bodies[index].shape];
            fits[index] = shape.fit(model->bodies[index].particles, positions);
            poses[index] = {shape.getPosition(fits[index]), shape.getRotation(fits[index])};
        }
    });
    for (size_t index = 0; index < poses.size(); index++)
        if (!poses[index].position.allFinite())
            throwException(describeOverflow("Body", static_cast<int>(index)));
}

/** Distribute a body's wrench to its particles, by the chain rule through the fit. */
void HostForceKernel::distributeWrench(size_t index, const PosedBody& body, std::vector<Vec3>& forces) const {
    const BodyShape& shape = model->shapes[model->bodies[index].shape];
    const BodyFit& fit = fits[index];
    const Wrench& wrench = body.wrench;
    const Vector3d torque = wrench.torque + (body.position - fit.center).cross(wrench.force);
    const Vector3d angularResponse = fit.stiffness.inverse() * (fit.axes.transpose() * torque);
    bool isValid = !body.hasOverflow && isWithinForceLimit(torque);
    for (size_t i = 0; i < shape.masses.size(); i++) {
        const Vector3d force = shape.masses[i] * (wrench.force / shape.mass +
                                                  fit.axes * angularResponse.cross(shape.offsets[i]));
        isValid = isValid && isWithinForceLimit(force);
        forces[model->bodies[index].particles[i]] += toVec3(force);
    }
    if (!isValid)
        throwException(describeOverflow("Body", static_cast<int>(index)));
}

double HostForceKernel::execute(OpenMM::ContextImpl& context, const EvaluationRequest& request) {
    auto& data = getReferenceData(context);
    fitBodies(*data.positions);
    ForceAccumulator accumulator(*model, poses, {*data.positions, *data.forces}, getBox(context),
                                 context.getParameters());
    evaluator->evaluate(accumulator, request);
    for (size_t index = 0; index < poses.size(); index++)
        distributeWrench(index, accumulator.bodies[index], *data.forces);
    for (size_t i = 0; i < accumulator.derivatives.size(); i++)
        (*data.energyParameterDerivatives)[model->derivativeNames[i]] += accumulator.derivatives[i];
    breakdown = accumulator.getBreakdown();
    return breakdown.computeTotal();
}

void HostPoseKernel::setModel(std::shared_ptr<const EnergyModel> newModel) {
    evaluator->setModel(newModel);
    model = std::move(newModel);
}

std::vector<BodyLoad> HostPoseKernel::execute(OpenMM::ContextImpl& context, std::span<const BodyPose> poses,
                                              const std::map<std::string, double>& parameters) {
    ForceAccumulator accumulator(*model, poses, {}, getBox(context), parameters);
    evaluator->evaluate(accumulator, {.includeEnergy = true});
    return {accumulator.bodies.begin(), accumulator.bodies.end()};
}

} // namespace GridBodyPlugin
