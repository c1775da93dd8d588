#pragma once

#include "gridbody/GridBodyForce.h"
#include "openmm/Platform.h"
#include <functional>

namespace GridBodyPlugin {

/**
 * Compute the energy in kJ/mol of each pose of `second`, with `first` unrotated at the origin.
 * An overlap gives a large energy, which is at most PoseEvaluator::SaturatedEnergy.
 *
 * @param positions   in nm
 * @param rotations   one for each position, with lab = rotation * body + position
 * @param properties  platform properties, as for a Context
 */
std::vector<double> computePairEnergies(const BodyType& first, const BodyType& second,
                                        const std::vector<Vec3>& positions,
                                        const std::vector<Matrix3>& rotations, OpenMM::Platform& platform,
                                        const std::map<std::string, std::string>& properties = {},
                                        GridBodyForce::Interpolation interpolation = GridBodyForce::Cubic);

/**
 * Receives the number of poses evaluated so far, and an estimate of the final number. It is called on the
 * calling thread after each batch of poses. An exception that it throws cancels the computation.
 */
using SampleCountCallback = std::function<void(long long sampleCount, long long expectedSampleCount)>;

/** The settings of computeVirialCoefficient(). */
struct VirialOptions {
    /** The smallest valid maxSampleCount. */
    static constexpr long long MinSampleCount = 100000;

    /** In kelvin. With 0, it is that of the types' solvent, or else that of the types. */
    double temperature = 0;
    /**
     * Sampling ends when the standard error is at most absoluteError, in nm^3, or relativeError times |B2|.
     * If both are 0, relativeError is 0.01, and absoluteError corresponds to 1e-5 mol mL/g^2, limited to
     * between 0.5% and 5% of the interaction volume, which is half the integral of min(|f|, 1).
     */
    double absoluteError = 0, relativeError = 0;
    /** Sampling also ends, without convergence, once this many poses have been evaluated. */
    long long maxSampleCount = 100000000;
    /** The number of random poses from which the search for wells starts. */
    long long searchSampleCount = 150000;
    /** Poses of `second` from which to search for wells, such as that of a known complex, in nm. */
    std::vector<Vec3> startPositions{};
    /** One rotation for each of startPositions. */
    std::vector<Matrix3> startRotations{};
    /** One seed gives one result on a platform, with any number of threads. */
    unsigned int seed = 0;
    /** The interpolation of the potentials, as in GridBodyForce. */
    GridBodyForce::Interpolation interpolation = GridBodyForce::Cubic;
    /** It may be empty. */
    SampleCountCallback reportProgress{};
};

/** The result of computeVirialCoefficient(). All errors are standard errors. */
struct VirialResult {
    /** The second virial coefficient, in nm^3. */
    double b2 = 0, b2Error = 0;
    /** B2 N_A / (M1 M2), in mol mL/g^2. */
    double b22 = 0, b22Error = 0;
    /** The temperature of the average, in kelvin. */
    double temperature = 0;
    /** The number of evaluated poses, including those of the search. */
    long long sampleCount = 0;
    /** Whether the requested error was reached before maxSampleCount. */
    bool isConverged = false;
    /** The mid-radii of spherical shells, in nm. Shells in which no pose was accessible are omitted. */
    std::vector<double> distances;
    /** -kT ln <exp(-U/kT)> over each shell and all orientations, in kJ/mol. */
    std::vector<double> potentialOfMeanForce, potentialOfMeanForceErrors;
};

/**
 * Compute the second virial coefficient of two types, and their potential of mean force.
 *
 * B2 = -1/2 integral of <f> d^3r, where f = exp(-U/kT) - 1 and the mean is over orientations. A search
 * locates the wells of U. Independent poses are then drawn from spherical shells and from those wells, and
 * weighted by their inverse density, so the estimate is unbiased whatever the search found.
 *
 * @code
 * const VirialResult result = computeVirialCoefficient(type, type, Platform::getPlatformByName("CPU"));
 * @endcode
 *
 * @param second      the same object as `first` for a like pair, whose symmetry shortens the search
 * @param properties  platform properties, as for a Context
 */
VirialResult computeVirialCoefficient(const BodyType& first, const BodyType& second,
                                      OpenMM::Platform& platform, const VirialOptions& options = {},
                                      const std::map<std::string, std::string>& properties = {});

/** Compute the factor N_A / (M1 M2) that converts B2 in nm^3 to B22 in mol mL/g^2. */
double computeVirialMassFactor(const BodyType& first, const BodyType& second);

} // namespace GridBodyPlugin
