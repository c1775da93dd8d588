#include "gridbody/internal/sampling/PairEvaluator.h"
#include "gridbody/Virial.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/PoseChecks.h"

namespace GridBodyPlugin {

GridBodyForce createPairForce(const BodyType& first, const BodyType& second,
                              GridBodyForce::Interpolation interpolation) {
    GridBodyForce force;
    force.addBodyType(first);
    force.addBodyType(second);
    force.setInterpolation(interpolation);
    return force;
}

std::vector<double> computePairEnergies(const BodyType& first, const BodyType& second,
                                        const std::vector<Vec3>& positions,
                                        const std::vector<Matrix3>& rotations, OpenMM::Platform& platform,
                                        const std::map<std::string, std::string>& properties,
                                        GridBodyForce::Interpolation interpolation) {
    // This bounds the memory of the evaluator.
    constexpr size_t MaxBatchSize = 16384;
    validatePoses("computePairEnergies", positions, rotations);
    PoseEvaluator evaluator(createPairForce(first, second, interpolation), {0, 1}, platform, properties);
    std::vector<double> energies;
    energies.reserve(positions.size());
    for (size_t start = 0; start < positions.size(); start += MaxBatchSize) {
        const size_t count = std::min(MaxBatchSize, positions.size() - start);
        std::vector<Vec3> pairPositions(2 * count);
        std::vector<Matrix3> pairRotations(2 * count, diagonalMatrix(1, 1, 1));
        for (size_t i = 0; i < count; i++) {
            pairPositions[2 * i + 1] = positions[start + i];
            pairRotations[2 * i + 1] = rotations[start + i];
        }
        std::ranges::copy(evaluator.evaluate(pairPositions, pairRotations, false).energies,
                          std::back_inserter(energies));
    }
    return energies;
}

PoseEvaluation PairEvaluator::evaluatePoses(std::span<const PairPose> poses, bool includeForces) {
    positions.resize(2 * poses.size());
    rotations.resize(2 * poses.size(), diagonalMatrix(1, 1, 1));
    for (size_t i = 0; i < poses.size(); i++) {
        positions[2 * i + 1] = toVec3(poses[i].position);
        rotations[2 * i + 1] = toRows(poses[i].rotation.toRotationMatrix());
    }
    PoseEvaluation evaluation = evaluator.evaluate(positions, rotations, includeForces, true);
    // The squares of the Boltzmann factors, which give the error, must stay finite.
    constexpr double MinEnergy = -300;
    for (size_t i = 0; i < poses.size(); i++) {
        evaluation.energies[i] /= kT;
        if (evaluation.energies[i] < MinEnergy)
            throwException("The pair energy is ", evaluation.energies[i], " kT with the second body at ",
                           positions[2 * i + 1], " nm, but must be at least ", MinEnergy,
                           " kT. Check that the types repel each other where they overlap.");
    }
    sampleCount += std::ssize(poses);
    if (onBatch)
        onBatch();
    return evaluation;
}

std::vector<double> PairEvaluator::computeEnergies(std::span<const PairPose> poses) {
    return evaluatePoses(poses, false).energies;
}

std::vector<PairEnergy> PairEvaluator::computeGradients(std::span<const PairPose> poses) {
    const PoseEvaluation evaluation = evaluatePoses(poses, true);
    std::vector<PairEnergy> results(poses.size());
    for (size_t i = 0; i < poses.size(); i++) {
        results[i].energy = evaluation.energies[i];
        results[i].gradient << toEigen(evaluation.forces[2 * i + 1]), toEigen(evaluation.torques[2 * i + 1]);
        results[i].gradient /= -kT;
    }
    return results;
}

} // namespace GridBodyPlugin
