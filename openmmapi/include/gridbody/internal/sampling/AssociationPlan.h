#pragma once

#include "gridbody/AssociationRate.h"
#include "gridbody/internal/sampling/GapField.h"
#include "gridbody/internal/sampling/PairMobility.h"

namespace GridBodyPlugin {

/**
 * The state-independent data of the trajectories of a pair, computed once for all platforms. Points and
 * distances refer to the centers of diffusion. The reaction coordinate is the distance within which
 * minContactCount contacts are.
 */
struct AssociationPlan {
    /** The number of contact distances at which the rate is computed and at which walkers split. */
    static constexpr int LevelCount = 32;
    /** A drift is shortened so that it lowers the energy by at most this many kT, to first order. */
    static constexpr double MaxDriftEnergy = 8;

    /**
     * The time step is the larger of gapFactor * gap^2 and sphereFactor * (distance - sphereRadius)^2, but at
     * most driftEnergy over the rate at which the previous step's drift lowered the energy. The gap is the
     * smaller of that of the GapFields, at least minGap, and the distance to reaction, at least
     * minReactionGap.
     */
    struct StepRule {
        double gapFactor, minGap, minReactionGap, sphereFactor, sphereRadius, driftEnergy;
        /** Beyond this distance the first of the two time steps is not computed. */
        double gapCutoff;
    };

    AssociationPlan(const BodyType& first, const BodyType& second, const ReactionCriterion& criterion,
                    const AssociationOptions& options);

    /** Get the probability of reaching startRadius from a distance beyond escapeRadius. */
    double getReturnProbability(double distance) const {
        const double ratio = escapeRadius / distance;
        return ratio * (returnCoefficients[0] + ratio * returnCoefficients[1]);
    }

    /** Body 0 is the first type and body 1 is the second. */
    std::shared_ptr<const EnergyModel> model;
    double kT;
    PairMobility mobility;
    std::vector<PairTerm> terms;
    /** The body whose far sites sample the other's far field, or -1, and the weight of both directions. */
    int farSiteOwner = -1;
    double farFieldWeight = 0;
    /** The field of each body's sites. */
    std::array<GapField, 2> gapFields;
    std::vector<std::array<Vector3d, 2>> contacts;
    int minContactCount;
    /** The contact distances, which ascend from that of the criterion. */
    std::array<double, LevelCount> levels{};
    StepRule stepRule{};
    double startRadius = 0, escapeRadius = 0;
    /** The rate of first arrival at startRadius, in nm^3/ps. */
    double arrivalRate = 0;

private:
    void planSteps(const std::array<double, 2>& contactRadii, double stepScale);
    /** Compute the far-field energy of two sets of sites in kT, given the pose of the sampling set. */
    double computeFarEnergy(const SiteSet& sites, const SiteSet& sources,
                            const Eigen::Isometry3d& pose) const;
    /** Compute the standard deviation of the energy over orientations, in kT. */
    double computeAnisotropy(double distance) const;
    /** Compute the rate of first arrival at a distance where the force is central, in nm^3/ps. */
    double computeArrivalRate(double distance) const;
    void planBoundaries(double minRadius);

    std::array<double, 2> returnCoefficients{};
};

} // namespace GridBodyPlugin
