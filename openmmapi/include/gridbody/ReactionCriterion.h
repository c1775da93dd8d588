#pragma once

#include "gridbody/Matrix.h"
#include <vector>

namespace GridBodyPlugin {

/**
 * Defines when two bodies have associated: at least minContactCount contacts are within a distance.
 *
 * A contact is a point of the first body and a point of the second, each in its own body frame.
 */
class ReactionCriterion {
public:
    static constexpr int MaxContactCount = 256;

    /**
     * Create a criterion.
     *
     * @param firstPoints, secondPoints  the two points of each contact, in nm
     * @param distance                   in nm
     */
    ReactionCriterion(std::vector<Vec3> firstPoints, std::vector<Vec3> secondPoints, double distance,
                      int minContactCount);

    /**
     * Create the default criterion of a bound complex, which docs/rates.md defines.
     *
     * @param firstAtoms, secondAtoms  the body-frame positions of the heavy atoms in nm, without the side
     *                                 chains of amino acids, so that a mutation does not change the criterion
     * @param boundPosition            the second body's position in the complex, in nm, with the first at the
     *                                 origin and neither rotated
     */
    static ReactionCriterion fromComplex(const std::vector<Vec3>& firstAtoms,
                                         const std::vector<Vec3>& secondAtoms, const Vec3& boundPosition);

    /** Get the points of the first body, in nm. */
    const std::vector<Vec3>& getFirstPoints() const { return firstPoints; }
    /** Get the points of the second body, in nm. */
    const std::vector<Vec3>& getSecondPoints() const { return secondPoints; }
    /** Get the distance within which a contact is formed, in nm. */
    double getDistance() const { return distance; }
    /** Get the number of contacts that must be formed at the same time. */
    int getMinContactCount() const { return minContactCount; }

private:
    std::vector<Vec3> firstPoints, secondPoints;
    double distance;
    int minContactCount;
};

} // namespace GridBodyPlugin
