#include "HostAssociationKernel.h"
#include "Noise.h"
#include <Eigen/Cholesky>

namespace GridBodyPlugin {

namespace {

/** The pose of the second center of diffusion in the first body's frame, as in Walker. */
struct RelativePose {
    Vector3d position;
    Eigen::Quaterniond rotation;
};

/**
 * A vector in the coordinates of the noise: the relative translation, and the modes of each body that
 * PairMobility::Body describes.
 */
struct ModeVector {
    Vector3d translation;
    std::array<Vector3d, 2> modes;
};

Eigen::Quaterniond createQuaternion(const Vector3d& angle) {
    return Eigen::Quaterniond(Eigen::AngleAxisd(angle.norm(), angle.normalized()));
}

/**
 * Takes the steps of walkers. The force is evaluated after half of the noise, which makes the Boltzmann
 * distribution accurate to second order (Leimkuhler and Matthews, Appl. Math. Res. Express 2013, 34).
 */
class WalkerStepper {
public:
    WalkerStepper(const AssociationPlan& plan, const HostPoseEvaluator& evaluator, int seed)
        : plan(plan), bodies(plan.mobility.bodies), evaluator(evaluator),
          accumulator(*plan.model, std::array<BodyPose, 2>{getIdentityPose(), getIdentityPose()}, {}, {},
                      plan.model->globalDefaults),
          distances(plan.contacts.size()) {
        settings.seed = seed;
    }

    void advance(Walker& walker) {
        setPose({Eigen::Vector3f(walker.position.data()).cast<double>(),
                 Eigen::Quaternionf(walker.rotation.data()).cast<double>()});
        for (int step = 0; step < AdvanceWalkersKernel::StepsPerCall; step++) {
            takeStep(walker);
            if (walker.minCoordinate <= plan.levels[0] || !(pose.position.norm() < plan.escapeRadius) ||
                walker.coordinate <= walker.lowerBound || walker.coordinate > walker.upperBound)
                break;
        }
        Eigen::Vector3f::Map(walker.position.data()) = pose.position.cast<float>();
        Eigen::Vector4f::Map(walker.rotation.data()) = pose.rotation.coeffs().cast<float>();
    }

private:
    static BodyPose getIdentityPose() { return {Vector3d::Zero(), Matrix3d::Identity()}; }

    /** Set the pose, and find the contact whose distance is the reaction coordinate. */
    void setPose(const RelativePose& newPose) {
        pose = {newPose.position, newPose.rotation.normalized()};
        rotation = pose.rotation.toRotationMatrix();
        for (size_t i = 0; i < distances.size(); i++)
            distances[i] = {getContactVector(i).squaredNorm(), i};
        const auto selected = distances.begin() + plan.minContactCount - 1;
        std::ranges::nth_element(distances, selected);
        coordinate = std::sqrt(selected->first);
        contact = selected->second;
    }

    Vector3d getContactVector(size_t index) const {
        return pose.position + rotation * plan.contacts[index][1] - plan.contacts[index][0];
    }

    /** Compute the gap, or return `maxGap` if that is smaller. */
    double computeGap(double maxGap) const {
        double gap = maxGap;
        for (const int owner : {0, 1}) {
            const GapField& field = plan.gapFields[owner];
            const Eigen::Matrix3f linear = (owner == 1 ? rotation : rotation.transpose()).cast<float>();
            const Eigen::Vector3f offset =
                (owner == 1 ? pose.position : Vector3d(rotation.transpose() * -pose.position)).cast<float>();
            for (const Eigen::Vector3f& probe : field.probes) {
                if (gap <= plan.stepRule.minGap)
                    return std::min(plan.stepRule.minGap, maxGap);
                gap = std::min<double>(gap, field.getDistance(linear * probe + offset) - field.margin);
            }
        }
        return std::min(std::max(gap, plan.stepRule.minGap), maxGap);
    }

    Matrix3d computeTranslationTensor() const {
        const auto [along, across] = plan.mobility.computeReduction(pose.position.norm());
        const Vector3d axis = pose.position.normalized();
        return bodies[0].translation + rotation * bodies[1].translation * rotation.transpose() -
               across * Matrix3d::Identity() - (along - across) * axis * axis.transpose();
    }

    /**
     * Compute the velocity that a load causes, and store its rate of work in `power`.
     *
     * @param force    on the second body, in kT/nm
     * @param torques  on each body, in its own frame and in kT
     */
    ModeVector computeVelocity(const Matrix3d& tensor, const Vector3d& force,
                               const std::array<Vector3d, 2>& torques, double& power) const {
        const ModeVector velocity{tensor * force,
                                  {bodies[0].rotation * torques[0] - bodies[0].coupling.transpose() * force,
                                   bodies[1].rotation * torques[1] +
                                       bodies[1].coupling.transpose() * (rotation.transpose() * force)}};
        power = velocity.translation.dot(force) + velocity.modes[0].squaredNorm() +
                velocity.modes[1].squaredNorm();
        return velocity;
    }

    /** Displace the pose, and store the rotation of the first body in `turn`. */
    RelativePose displacePose(const ModeVector& move, double scale, Eigen::Quaterniond& turn) const {
        const Vector3d shift = move.translation + rotation * (bodies[1].coupling * move.modes[1]) -
                               bodies[0].coupling * move.modes[0];
        turn = createQuaternion(scale * (bodies[0].rotation * move.modes[0]));
        return {turn.conjugate() * (pose.position + scale * shift),
                turn.conjugate() * pose.rotation *
                    createQuaternion(scale * (bodies[1].rotation * move.modes[1]))};
    }

    /** Compute the velocity that the forces cause after half of the noise. */
    ModeVector computeDrift(const Matrix3d& tensor, const ModeVector& noise, double& power) {
        Eigen::Quaterniond turn;
        const RelativePose middle = displacePose(noise, 0.5, turn);
        PosedBody& second = accumulator.bodies[1];
        second.rotation = middle.rotation.toRotationMatrix();
        const Vector3d arm = second.rotation * bodies[1].center;
        second.position = middle.position + bodies[0].center - arm;
        second.wrench = {};
        evaluator.addPairTerms(accumulator);
        const Vector3d force = second.wrench.force / plan.kT;
        const Vector3d torque = second.wrench.torque / plan.kT - arm.cross(force);
        return computeVelocity(tensor, turn * force,
                               {-torque - middle.position.cross(force), second.rotation.transpose() * torque},
                               power);
    }

    double computeCoordinateDiffusion(const Matrix3d& tensor) const {
        const Vector3d direction = getContactVector(contact).normalized();
        const auto& [first, second] = plan.contacts[contact];
        double diffusion = 0;
        computeVelocity(tensor, direction,
                        {direction.cross(first), second.cross(rotation.transpose() * direction)}, diffusion);
        return diffusion;
    }

    void takeStep(Walker& walker) {
        const AssociationPlan::StepRule& rule = plan.stepRule;
        const double distance = pose.position.norm();
        const double sphereStep =
            rule.sphereFactor * std::pow(std::max(distance - rule.sphereRadius, 0.0), 2);
        const double gap = distance < rule.gapCutoff
                               ? computeGap(std::max(coordinate - plan.levels[0], rule.minReactionGap))
                               : 0;
        const double gapStep = rule.gapFactor * gap * gap;
        const double timeStep =
            1 / std::max(1 / std::max(sphereStep, gapStep), walker.driftPower / rule.driftEnergy);
        const Matrix3d tensor = computeTranslationTensor();
        // Beyond the bounding spheres, rotation cannot bring the contacts together.
        const double diffusion =
            sphereStep > gapStep ? plan.mobility.getMeanTranslation() : computeCoordinateDiffusion(tensor);

        const auto draw = [&](NoiseStream stream) {
            return drawNormalNoise(settings, static_cast<long long>(walker.id), walker.stepCount, stream);
        };
        const double amplitude = std::sqrt(2 * timeStep);
        ModeVector move{Matrix3d(tensor.llt().matrixL()) * draw(NoiseStream::WalkerTranslation) * amplitude,
                        {amplitude * draw(NoiseStream::WalkerFirstModes),
                         amplitude * draw(NoiseStream::WalkerSecondModes)}};
        double power = 0;
        const ModeVector drift = computeDrift(tensor, move, power);
        const double driftTime =
            timeStep / std::sqrt(std::max(power * timeStep / AssociationPlan::MaxDriftEnergy, 1.0));
        move.translation += driftTime * drift.translation;
        for (const int body : {0, 1})
            move.modes[body] += driftTime * drift.modes[body];

        const double start = coordinate;
        Eigen::Quaterniond turn;
        setPose(displacePose(move, 1, turn));
        // The minimum of a Brownian bridge. The sum of two squared normal numbers is -2 log(uniform).
        const double spread =
            2 * diffusion * timeStep * draw(NoiseStream::WalkerBridge).head<2>().squaredNorm();
        const double minimum = (start + coordinate - std::sqrt(std::pow(coordinate - start, 2) + spread)) / 2;
        walker.minCoordinate = std::min(walker.minCoordinate, static_cast<float>(minimum));
        walker.coordinate = static_cast<float>(coordinate);
        walker.driftPower = static_cast<float>(power);
        walker.stepCount++;
    }

    const AssociationPlan& plan;
    const std::array<PairMobility::Body, 2>& bodies;
    const HostPoseEvaluator& evaluator;
    ForceAccumulator accumulator;
    StepSettings settings;
    /** The squared distance and the index of each contact. */
    std::vector<std::pair<double, size_t>> distances;
    RelativePose pose;
    Matrix3d rotation;
    double coordinate = 0;
    size_t contact = 0;
};

} // namespace

void HostAssociationKernel::initialize(std::shared_ptr<const AssociationPlan> newPlan) {
    plan = std::move(newPlan);
    evaluator->setModel(plan->model);
}

void HostAssociationKernel::execute(std::span<Walker> walkers, int seed) {
    runInParallel(threads, walkers.size(), 1, 0.25 * StepsPerCall, [&](size_t index, size_t /*end*/) {
        // A local copy keeps threads from writing to one cache line.
        Walker walker = walkers[index];
        WalkerStepper(*plan, *evaluator, seed).advance(walker);
        walkers[index] = walker;
    });
}

} // namespace GridBodyPlugin
