#include "gridbody/ReactionCriterion.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/sampling/FarthestPoints.h"

namespace GridBodyPlugin {

namespace {

// The constants of the default criterion. Lengths are in nm.
constexpr double InterfaceRange = 0.8;
constexpr double OverlapDistance = 0.2;
constexpr double ContactSpacing = 0.6;
constexpr double DefaultDistance = 0.3;
constexpr int DefaultContactCount = 3;

void requireFinitePoints(const char* name, const std::vector<Vec3>& points) {
    for (size_t i = 0; i < points.size(); i++)
        if (!toEigen(points[i]).allFinite())
            throwException("ReactionCriterion: ", name, "[", i, "] is ", points[i], ", but must be finite.");
}

} // namespace

ReactionCriterion::ReactionCriterion(std::vector<Vec3> firstPoints, std::vector<Vec3> secondPoints,
                                     double distance, int minContactCount)
    : firstPoints(std::move(firstPoints)), secondPoints(std::move(secondPoints)), distance(distance),
      minContactCount(minContactCount) {
    const auto count = std::ssize(this->firstPoints);
    if (count != std::ssize(this->secondPoints) || count < 1 || count > MaxContactCount)
        throwException("ReactionCriterion: firstPoints and secondPoints have ", count, " and ",
                       this->secondPoints.size(), " points, but must have the same number, from 1 to ",
                       MaxContactCount, ".");
    requireFinitePoints("firstPoints", this->firstPoints);
    requireFinitePoints("secondPoints", this->secondPoints);
    requirePositive("ReactionCriterion: distance", distance);
    if (minContactCount < 1 || minContactCount > count)
        throwException("ReactionCriterion: minContactCount is ", minContactCount,
                       ", but must be from 1 to the ", count, " contacts.");
}

ReactionCriterion ReactionCriterion::fromComplex(const std::vector<Vec3>& firstAtoms,
                                                 const std::vector<Vec3>& secondAtoms,
                                                 const Vec3& boundPosition) {
    requireFinitePoints("firstAtoms", firstAtoms);
    requireFinitePoints("secondAtoms", secondAtoms);
    requireFinitePoints("boundPosition", {boundPosition});
    // Only the atoms within range of the partner's bounding box are paired.
    const auto selectNear = [](const std::vector<Vec3>& atoms, const std::vector<Vec3>& others,
                               const Vec3& shift) {
        Eigen::AlignedBox3d box;
        for (const Vec3& other : others)
            box.extend(toEigen(other + shift));
        std::vector<Vector3d> selected;
        for (const Vec3& atom : atoms)
            if (box.exteriorDistance(toEigen(atom)) < InterfaceRange)
                selected.push_back(toEigen(atom));
        return selected;
    };
    const std::vector<Vector3d> secondNear = selectNear(secondAtoms, firstAtoms, -boundPosition);
    std::vector<Vector3d> midpoints;
    double minDistance = InterfaceRange;
    size_t overlapCount = 0;
    for (const Vector3d& atom : selectNear(firstAtoms, secondAtoms, boundPosition)) {
        Vector3d nearest = Vector3d::Constant(InterfaceRange);
        for (const Vector3d& other : secondNear)
            if (const Vector3d offset = other + toEigen(boundPosition) - atom;
                offset.squaredNorm() < nearest.squaredNorm())
                nearest = offset;
        if (nearest.norm() >= InterfaceRange)
            continue;
        overlapCount += nearest.norm() < OverlapDistance ? 1 : 0;
        midpoints.emplace_back(atom + nearest / 2);
        // The closest pair starts the selection.
        if (nearest.norm() < minDistance) {
            minDistance = nearest.norm();
            std::swap(midpoints.front(), midpoints.back());
        }
    }
    const std::string remedy = " Build both types from the coordinates of the complex, or pass a criterion.";
    if (midpoints.empty())
        throwException("ReactionCriterion.fromComplex: the bodies are not in contact. Their centers are ",
                       toEigen(boundPosition).norm(), " nm apart, and no two backbone atoms are within ",
                       InterfaceRange, " nm.", remedy);
    if (overlapCount > midpoints.size() / 20)
        throwException("ReactionCriterion.fromComplex: the bodies overlap. ", overlapCount,
                       " backbone atoms are within ", OverlapDistance, " nm of the partner's.", remedy);
    std::vector<Vec3> firstPoints;
    std::vector<Vec3> secondPoints;
    for (const size_t index : FarthestPoints(midpoints, ContactSpacing, MaxContactCount).indices) {
        firstPoints.push_back(toVec3(midpoints[index]));
        secondPoints.push_back(firstPoints.back() - boundPosition);
    }
    const int count = std::min(DefaultContactCount, static_cast<int>(firstPoints.size()));
    return {std::move(firstPoints), std::move(secondPoints), DefaultDistance, count};
}

} // namespace GridBodyPlugin
