#include "CommonForceKernel.h"
#include "BodyBonds.h"
#include "openmm/common/ContextSelector.h"

namespace GridBodyPlugin {

using OpenMM::ContextSelector;

CommonForceKernel::CommonForceKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context,
                                     const Compiler& compiler, std::shared_ptr<EvaluatorList> evaluators)
    : CalcGridBodyForceKernel(platform), device(context, compiler),
      evaluator(context, compiler, platform.getName() == "CUDA"), evaluators(std::move(evaluators)) {
    this->evaluators->push_back(&evaluator);
}

void CommonForceKernel::setModel(std::shared_ptr<const ForceModel> newModel) {
    const ContextSelector selector(device.cc);
    if (!model) {
        device.cc.addForce(new BodyBonds(*newModel));
        for (const std::string& name : newModel->derivativeNames)
            device.cc.addEnergyParameterDerivative(name);
    }
    model = std::move(newModel);
    fitKernel = {};
    evaluator.setModel(model);

    std::vector<const BodyShape*> shapes;
    shapes.reserve(model->shapes.size());
    for (const BodyShape& shape : model->shapes)
        shapes.push_back(&shape);
    std::vector<DeviceBodies::Entry> entries;
    entries.reserve(model->bodies.size());
    for (const ForceModel::Member& body : model->bodies)
        entries.push_back({body.shape, &body.particles});
    bodies.upload(device, shapes, entries);
}

void CommonForceKernel::createKernels() {
    const DeviceProgram& program = device.compile(
        {"lanes", "geometry", "bins", "wrenches", "poseTable", "fit", "bodyPoses", "bodyForces"},
        bodies.getDefines());
    fitKernel = program.createKernel("fitPoses");
    distributeKernel = program.createKernel("distributeWrenches");
    for (DeviceKernel* kernel : {&fitKernel, &distributeKernel}) {
        kernel->bind("Positions", device.cc.getPosq(), device.getPositionCorrections());
        bodies.bindTables(*kernel);
        evaluator.bindTables(*kernel);
        device.bindForceBuffer(*kernel);
    }
}

double CommonForceKernel::execute(OpenMM::ContextImpl& context, const EvaluationRequest& request) {
    const ContextSelector selector(device.cc);
    evaluator.prepare(context.getParameters());
    const bool hasBodies = !model->bodies.empty();
    if (hasBodies) {
        if (!fitKernel)
            createKernels();
        if (device.takeReordering())
            bodies.updateSlots(device, device.findSlots());
        bodies.launch(fitKernel.bind("firstHead", evaluator.startPoses()));
    }
    // OpenMM does not say when it needs derivatives, and they are computed from the energies.
    EvaluationRequest fullRequest = request;
    fullRequest.includeEnergy = request.includeEnergy || !model->derivativeNames.empty();
    evaluator.evaluate(fullRequest, ParticleOutput::ToContext, device.cc.getPosq());
    if (hasBodies)
        bodies.launch(
            distributeKernel.bind("reportsOverflow", int{request.overflowPolicy == OverflowPolicy::Report}));
    evaluator.getEnergies().addToContext(request.includeEnergy);
    return 0;
}

EnergyBreakdown CommonForceKernel::getBreakdown() {
    const ContextSelector selector(device.cc);
    EnergyBreakdown breakdown{evaluator.getEnergies().downloadByKey(), {}};
    std::ranges::transform(evaluator.downloadLoads(), std::back_inserter(breakdown.byBody),
                           &BodyLoad::energy);
    return breakdown;
}

void CommonForceKernel::synchronize() {
    const ContextSelector selector(device.cc);
    evaluator.synchronize();
}

} // namespace GridBodyPlugin
