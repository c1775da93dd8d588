#pragma once

#include "DevicePoseEvaluator.h"
#include "openmm/common/ContextSelector.h"

namespace GridBodyPlugin {

/** Drives the evaluator for poses that come from the host: poseUpload.cc. */
class CommonPoseKernel : public EvaluatePosesKernel {
public:
    CommonPoseKernel(const OpenMM::Platform& platform, OpenMM::ComputeContext& context,
                     const Compiler& compiler)
        : EvaluatePosesKernel(platform), device(context, compiler), evaluator(context, compiler, false) {}

    void setModel(std::shared_ptr<const EnergyModel> model) override {
        const OpenMM::ContextSelector selector(device.cc);
        loadKernel = {};
        evaluator.setModel(std::move(model));
    }

    std::vector<BodyLoad> execute(OpenMM::ContextImpl& /*context*/, std::span<const BodyPose> poses,
                                  const std::map<std::string, double>& parameters) override {
        const OpenMM::ContextSelector selector(device.cc);
        evaluator.prepare(parameters);
        if (device.getRealSize() == sizeof(float))
            uploadPoses<float>(poses);
        else
            uploadPoses<double>(poses);
        if (!loadKernel) {
            loadKernel = device.compile({"lanes", "geometry", "bins", "poseTable", "poseUpload"}, {})
                             .createKernel("loadPoses");
            evaluator.bindTables(loadKernel.bind("uploadedPoses", uploadedPoses));
        }
        loadKernel.bind("firstHead", evaluator.startPoses()).launch(getIntSize(poses));
        evaluator.evaluate({.particleTerms = false, .includeEnergy = true}, ParticleOutput::ToContext,
                           device.cc.getPosq());
        evaluator.synchronize();
        return evaluator.downloadLoads();
    }

private:
    /** Upload each pose as an `Affine`. Records would check each scalar, which is too slow here. */
    template <class Real>
    void uploadPoses(std::span<const BodyPose> poses) {
        std::vector<Eigen::Matrix<Real, 3, 4, Eigen::RowMajor>> maps(poses.size());
        for (size_t i = 0; i < poses.size(); i++) {
            maps[i].template leftCols<3>() = poses[i].rotation.cast<Real>();
            maps[i].col(3) = poses[i].position.cast<Real>();
        }
        device.upload(uploadedPoses, maps, "uploaded poses");
    }

    Device device;
    DevicePoseEvaluator evaluator;
    OpenMM::ComputeArray uploadedPoses;
    DeviceKernel loadKernel;
};

} // namespace GridBodyPlugin
