#include "gridbody/internal/sampling/GapField.h"
#include "gridbody/internal/sampling/FarthestPoints.h"

namespace GridBodyPlugin {

namespace {

constexpr size_t MaxProbeCount = 512;
/** The distance within which sites are represented by one probe, in grid spacings. */
constexpr double ProbeSpacings = 3;
/** The smallest radius of a group of sites that appendSteepNodes() considers, in grid spacings. */
constexpr double GroupSpacings = 2;

double getMinSpacing(const Grid& grid) {
    return toEigen(grid.getSteps()).rowwise().norm().minCoeff();
}

void appendPositions(const SiteSet& sites, const Vector3d& center, std::vector<Vector3d>& points) {
    for (const Vec3& position : sites.getPositions())
        points.emplace_back(toEigen(position) - center);
}

/** Compute the largest amount that a group of sites within `radius` has. */
double computeGroupAmount(const SiteSet& sites, double radius) {
    std::vector<Vector3d> points;
    appendPositions(sites, Vector3d::Zero(), points);
    const FarthestPoints groups(points, radius, MaxProbeCount);
    std::vector<double> amounts(groups.indices.size());
    for (size_t i = 0; i < points.size(); i++)
        amounts[groups.nearest[i]] += std::abs(sites.getWeights()[i]);
    return std::ranges::max(amounts);
}

/** Append the nodes at whose slope the energy of a group of sites changes by kT over the group's size. */
void appendSteepNodes(const PairTerm& term, const Vector3d& center, double kT, std::vector<Vector3d>& nodes) {
    const Grid& grid = term.potential.grid;
    const double spacing = getMinSpacing(grid);
    const double length = std::max(GroupSpacings * spacing, term.potential.radius / 12);
    const double threshold = kT * spacing / (length * term.weight * computeGroupAmount(term.sites, length));
    const Matrix3d steps = toEigen(grid.getSteps()).transpose();
    const Vector3d origin = toEigen(grid.getOrigin()) - center;
    const auto [nx, ny, nz] = grid.getShape();
    // The potential is zero beyond the grid.
    const auto getValue = [&](int i, int j, int k) {
        return std::min({i, j, k}) >= 0 && i < nx && j < ny && k < nz ? grid.getValue(i, j, k) : 0;
    };
    for (int i = -1; i < nx; i++)
        for (int j = -1; j < ny; j++)
            for (int k = -1; k < nz; k++) {
                const Vector3d next(getValue(i + 1, j, k), getValue(i, j + 1, k), getValue(i, j, k + 1));
                if ((next.array() - getValue(i, j, k)).matrix().squaredNorm() > threshold * threshold)
                    nodes.emplace_back(origin + steps * Vector3d(i + 0.5, j + 0.5, k + 0.5));
            }
}

/** Apply one pass of a separable distance transform. It makes the slowest axis the fastest. */
void transformSlowestAxis(std::vector<float>& squaredDistances, float spacing) {
    constexpr int Size = GapField::Size;
    const Eigen::ArrayXXf input = Eigen::ArrayXXf::Map(squaredDistances.data(), Size * Size, Size);
    for (int target = 0; target < Size; target++) {
        Eigen::ArrayXf nearest = input.col(target);
        for (int source = 0; source < Size; source++) {
            const float offset = spacing * static_cast<float>(source - target);
            nearest = nearest.min(input.col(source) + offset * offset);
        }
        Eigen::ArrayXXf::Map(squaredDistances.data(), Size, Size * Size).row(target) = nearest;
    }
}

} // namespace

GapField::GapField(const std::vector<PairTerm>& terms, int owner, const std::array<Vector3d, 2>& centers,
                   double kT) {
    std::vector<Vector3d> sites;
    std::vector<Vector3d> nodes;
    for (const PairTerm& term : terms) {
        const size_t previousCount = nodes.size();
        if (term.owner == owner)
            appendSteepNodes(term, centers[1 - owner], kT, nodes);
        if (nodes.size() == previousCount)
            continue;
        appendPositions(term.sites, centers[owner], sites);
        spacing = std::min(spacing, getMinSpacing(term.potential.grid));
    }
    if (nodes.empty())
        return;
    for (const Vector3d& site : sites)
        siteRadius = std::max(siteRadius, site.norm());
    for (const Vector3d& node : nodes)
        steepRadius = std::max(steepRadius, node.norm());

    halfWidth = static_cast<float>(1.2 * steepRadius + spacing);
    nodesPerNm = (Size - 1) / (2 * halfWidth);
    squaredDistances.assign(size_t{Size} * Size * Size, INFINITY);
    for (const Vector3d& point : nodes) {
        const Eigen::Array3i node = ((point.array() + halfWidth) * nodesPerNm + 0.5).cast<int>();
        squaredDistances[(node[0] * Size + node[1]) * Size + node[2]] = 0;
    }
    for (int axis = 0; axis < 3; axis++)
        transformSlowestAxis(squaredDistances, 1 / nodesPerNm);

    const FarthestPoints subset(sites, ProbeSpacings * spacing, MaxProbeCount);
    for (const size_t index : subset.indices)
        probes.emplace_back(sites[index].cast<float>());
    // A step is a fraction of the gap, so the margin need only cover the typical error.
    margin = static_cast<float>(subset.radius + 1 / nodesPerNm) / 2;
}

} // namespace GridBodyPlugin
