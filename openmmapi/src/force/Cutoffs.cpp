// The ranges of an EnergyModel's terms, and the periodic images within them.

#include "gridbody/internal/Errors.h"
#include "gridbody/internal/force/EnergyModel.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

/** In a narrower box, a body would overlap its own image. That usually means a wrong unit or no box. */
constexpr double MinWidthPerGridCutoff = 0.5;
constexpr double MaxImageCount = 1e5;

/**
 * List the lattice vectors that are within `cutoff` of the cuboid that holds all nearest images. Each comes
 * with that distance, in ascending order.
 */
std::vector<std::pair<double, Vector3d>> listLatticeVectors(const Matrix3d& box, double cutoff) {
    const Vector3d halfWidths = box.diagonal() / 2;
    std::vector<Vector3d> vectors{Vector3d::Zero()};
    // The box matrix is triangular, so each vector is the last to change the coordinate of its axis.
    for (int axis = 2; axis >= 0; axis--)
        for (const Vector3d& start : std::exchange(vectors, {})) {
            const double range = cutoff + halfWidths[axis];
            const auto last = static_cast<int>(std::floor((range - start[axis]) / box(axis, axis)));
            for (auto n = static_cast<int>(std::ceil((-range - start[axis]) / box(axis, axis))); n <= last;
                 n++)
                vectors.emplace_back(start + n * box.row(axis).transpose());
        }
    std::vector<std::pair<double, Vector3d>> result;
    for (const Vector3d& vector : vectors)
        if (const double gap = (vector.cwiseAbs() - halfWidths).cwiseMax(0).norm(); gap < cutoff)
            result.emplace_back(gap, vector);
    std::ranges::stable_sort(result, {}, &std::pair<double, Vector3d>::first);
    return result;
}

} // namespace

void EnergyModel::computeCutoffs() {
    // Each key needs its two largest potential radii, because the largest may belong to the body with the
    // sites.
    struct LargestRadii {
        double radius = -1, secondRadius = -1;
        const Type* type = nullptr;
    };
    std::vector<LargestRadii> largest(keys.size());
    for (const Type& type : types)
        for (const auto& [key, potential] : type.potentials)
            for (int copy = 0; copy < std::min(type.numBodies / numReplicas, 2); copy++) {
                LargestRadii& entry = largest[key];
                if (potential.radius > entry.radius)
                    entry = {potential.radius, entry.radius, &type};
                else
                    entry.secondRadius = std::max(entry.secondRadius, potential.radius);
            }
    for (const Type& type : types)
        for (const auto& [key, sites] : type.sites) {
            const double radius =
                largest[key].type == &type ? largest[key].secondRadius : largest[key].radius;
            if (type.numBodies > 0 && sites.getRadius() >= 0 && radius >= 0)
                bodyCutoff = std::max(bodyCutoff, sites.getRadius() + radius);
            const auto own = type.potentials.find(key);
            if (periodic && type.numBodies > 0 && sites.getRadius() >= 0 && own != type.potentials.end() &&
                own->second.radius >= 0)
                selfCutoff = std::max(selfCutoff, sites.getRadius() + own->second.radius);
        }
    for (const Set& set : particleSets)
        if (!set.definition.particles.empty())
            particleCutoff = std::max(particleCutoff, largest[set.key].radius);
    gridCutoff = std::max({bodyCutoff, selfCutoff, particleCutoff});
    computeFarFieldCutoffs();
}

void EnergyModel::computeFarFieldCutoffs() {
    double siteRadius = -1;
    double fieldRadius = -1;
    for (const Type& type : types)
        if (type.numBodies > 0) {
            siteRadius = std::max(siteRadius, type.farSites.getRadius());
            fieldRadius = std::max(fieldRadius, type.getFarFieldRadius());
        }
    if (fieldRadius < 0)
        return;
    if (bodiesPerReplica > 1 || periodic)
        farFieldCutoff = siteRadius + fieldRadius;
    for (const Set& set : particleSets)
        if (set.key == farFieldKey && !set.definition.particles.empty())
            particleCutoff = std::max(particleCutoff, fieldRadius);
}

void EnergyModel::validateBox(const Matrix3& box) const {
    if (!periodic)
        return;
    const Eigen::Array3d widths = toEigen(box).diagonal();
    if (widths.minCoeff() < MinWidthPerGridCutoff * gridCutoff)
        throwException("GridBodyForce: the periodic box is ", widths.minCoeff(),
                       " nm wide and the cutoff of the grids is ", gridCutoff,
                       " nm; the box must be at least ",
                       std::ceil(100 * MinWidthPerGridCutoff * gridCutoff) / 100,
                       " nm wide. Enlarge the box, or crop the potentials.");
    if (std::isinf(farFieldCutoff))
        throwException(
            "GridBodyForce: the cutoff of a far field is infinite, as it is without salt, so its sum ",
            "over periodic images does not converge. Build the types with an ionicStrength that ",
            "includes the counterions, or with a cutoff.");
    if ((2 * farFieldCutoff / widths + 1).prod() > MaxImageCount)
        throwException("GridBodyForce: the periodic box is ", widths.minCoeff(),
                       " nm wide and the cutoff of the far fields is ", farFieldCutoff,
                       " nm, which spans more than the limit of ", MaxImageCount,
                       " images. Enlarge the box, ",
                       "or build the types with a larger ionicStrength or a shorter cutoff.");
}

EnergyModel::Images EnergyModel::listImages(const Matrix3& box) const {
    const double width = std::min({box[0][0], box[1][1], box[2][2]});
    const double pairCutoff = std::max(bodyCutoff, selfCutoff > width ? selfCutoff : 0);
    const double maxCutoff = std::max({pairCutoff, particleCutoff, farFieldCutoff});
    if (!periodic || width >= 2 * maxCutoff)
        return {};
    validateBox(box);
    Images images{.shifts = {}};
    for (const auto& [gap, shift] : listLatticeVectors(toEigen(box), maxCutoff)) {
        images.shifts.push_back(shift);
        const auto count = static_cast<int>(images.shifts.size());
        images.bodyCount = gap < pairCutoff ? count : images.bodyCount;
        images.particleCount = gap < particleCutoff ? count : images.particleCount;
        images.farFieldCount = gap < farFieldCutoff ? count : images.farFieldCount;
    }
    return images;
}

} // namespace GridBodyPlugin
