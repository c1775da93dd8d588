#pragma once

#include "gridbody/BodyType.h"
#include "gridbody/ReactionCriterion.h"
#include "openmm/Platform.h"
#include <iosfwd>

namespace GridBodyPlugin {

/** The settings of computeAssociationRate(). */
struct AssociationOptions {
    /** Sampling with splitting ends when the standard error is at most this fraction of the rate. */
    double relativeError = 0.1;
    /** If positive, this many trajectories run without splitting, and relativeError is ignored. */
    long long trajectoryCount = 0;
    /** Sampling with splitting starts at most this many trajectories. */
    long long maxTrajectoryCount = 100000000;
    /** A trajectory is abandoned after this many steps. */
    int maxStepCount = 10000000;
    /** Whether the translations of the two bodies are coupled by the Rotne-Prager tensor. */
    bool hydrodynamics = true;
    /** The factor on the negative values of the potentials under the key "contact". */
    double attractionScale = 1;
    /** The factor on every time step, for checks of convergence. */
    double stepScale = 1;
    /** From 0 to 2^32 - 1, or -1 for a random seed. */
    long long seed = -1;
    /** The largest numbers of encounter poses and of reactive paths to keep. */
    int encounterCount = 1000, pathCount = 0;
};

/** Rates are in L/(mol s). Poses are those of the second body, with the first unrotated at the origin. */
struct AssociationRate {
    /** The rate and its standard error. If no trajectory reacted, both equal a 95% upper bound. */
    double rate = 0, error = 0;
    bool isUpperBound = false;
    /** The rate and its error for contact distances in nm, which ascend from that of the criterion. */
    std::vector<double> distances, rates, errors;
    /** The trajectories that were started, and those of which at least one branch reacted. */
    long long trajectoryCount = 0, reactiveCount = 0;
    long long stepCount = 0;
    /** The fraction of the trajectories' weight that was abandoned at maxStepCount. */
    double abandonedFraction = 0;
    /** The distance in nm at which trajectories start, and the rate of first arrival there. */
    double startRadius = 0, arrivalRate = 0;
    long long seed = 0;
    /** A random sample of the poses at the end of a reactive step, and their statistical weights. */
    std::vector<Vec3> encounterPositions;
    std::vector<Matrix3> encounterRotations;
    std::vector<double> encounterWeights;
    /** The frames of the first reactive paths, concatenated, and the number of frames of each. */
    std::vector<Vec3> pathPositions;
    std::vector<Matrix3> pathRotations;
    std::vector<int> pathLengths;
};

/** Runs computeAssociationRate() in parts, for progress reports and checkpoints. */
class AssociationSampler {
public:
    /** @param properties  platform properties, as for a Context */
    AssociationSampler(const BodyType& first, const BodyType& second, const ReactionCriterion& criterion,
                       const AssociationOptions& options, OpenMM::Platform& platform,
                       const std::map<std::string, std::string>& properties = {});
    ~AssociationSampler();

    /** Sample for about `seconds` of wall time, which does not affect the result. Returns true when done. */
    bool advance(double seconds);
    /** Get the result. Until advance() has returned true, it lacks the trajectories that are running. */
    AssociationRate getResult() const;

    /** Write the state to a binary stream. It does not include paths that are incomplete. */
    void saveCheckpoint(std::ostream& stream) const;
    /**
     * Continue from a checkpoint. Throws unless the types, the criterion and the options that affect a
     * trajectory are those that it was written with. A random seed is replaced by the checkpoint's.
     */
    void loadCheckpoint(std::istream& stream);

private:
    struct Impl;
    std::unique_ptr<Impl> impl;
};

/**
 * Compute the diffusion-limited association rate of two types by Brownian dynamics of one pair.
 *
 * Trajectories start on a sphere, whose rate of first arrival and probability of return are analytic (Luty,
 * McCammon and Zhou, J. Chem. Phys. 97, 5682, 1992). The energy is that of a GridBodyForce with default
 * interactions, at the temperature of the first type's solvent or else of its diffusion tensor.
 *
 * @code
 * const ReactionCriterion criterion(firstPoints, secondPoints, 0.5, 2);
 * const double rate = computeAssociationRate(first, second, criterion, {.seed = 1}, platform).rate;
 * @endcode
 */
AssociationRate computeAssociationRate(const BodyType& first, const BodyType& second,
                                       const ReactionCriterion& criterion, const AssociationOptions& options,
                                       OpenMM::Platform& platform,
                                       const std::map<std::string, std::string>& properties = {});

} // namespace GridBodyPlugin
