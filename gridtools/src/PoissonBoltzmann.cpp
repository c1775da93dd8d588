#include "gridtools/PoissonBoltzmann.h"
#include "Multigrid.h"
#include "gridtools/Deposition.h"
#include <numbers>

namespace GridBodyPlugin {

namespace {

constexpr const char* SolutionName = "PoissonBoltzmannSolution";
/** In kJ/mol nm/e^2. */
constexpr double CoulombConstant = 138.935458;
/** The potential is below 1e-6 of its surface value beyond this many Debye lengths. */
constexpr double AccurateDebyeLengths = 14;
/**
 * In lattice steps. An edge that the surface cuts also blocks the flux parallel to the surface, so the body
 * acts larger than it is. Moving the dielectric boundary inward by this fitted distance cancels most of that
 * first-order error for proteins.
 */
constexpr double BoundaryShift = 0.2;

/** The body in units of the lattice's spacing, and the mesh that is uniform over it. */
class DielectricMesh {
public:
    DielectricMesh(double spacing, const Shape& latticeShape, const std::vector<double>& surfaceDistance,
                   const std::vector<Vec3>& points, const PoissonBoltzmannSettings& settings)
        : spacing(spacing), screening(settings.screening * spacing),
          ionRadius(settings.ionRadius / spacing + BoundaryShift),
          dielectricRatio(settings.solventDielectric / settings.interiorDielectric) {
        const auto [first, last] = findUniformRange(latticeShape, surfaceDistance, points);
        Grading grading{0, 0, 0, screening};
        for (int axis = 0; axis < 3; axis++) {
            const int margin = std::max(first[axis], latticeShape[axis] - 1 - last[axis]);
            grading.coveredDistance = std::max(grading.coveredDistance, margin + settings.extent / spacing);
            grading.bodySize = std::max<double>(grading.bodySize, last[axis] - first[axis]);
        }
        grading.accurateDistance = std::max(grading.coveredDistance, grading.bodySize / 2);
        if (screening > 0)
            grading.accurateDistance = std::min({grading.accurateDistance, AccurateDebyeLengths / screening,
                                                 grading.coveredDistance + 1 / screening});
        decayExponent = grading.accurateDistance * screening;
        const std::vector<double> offsets = computeGradedOffsets(grading);
        for (int axis = 0; axis < 3; axis++) {
            axes[axis] = createGradedAxis(first[axis], last[axis], offsets);
            shape[axis] = axes[axis].widths.size();
            shift[axis] = static_cast<int>(offsets.size()) - first[axis];
        }
        distances.assign(countNodes(shape), ionRadius + 1);
        forEachNode(latticeShape, [&](size_t node, const Shape& index) {
            for (int axis = 0; axis < 3; axis++)
                if (index[axis] < first[axis] || index[axis] > last[axis])
                    return;
            distances[computeRowOffset(shape, index[0] + shift[0], index[1] + shift[1]) + index[2] +
                      shift[2]] = surfaceDistance[node] / spacing + BoundaryShift;
        });
    }

    /** Create the linearized operator, divided by the solvent's dielectric constant. */
    EllipticOperator createOperator() const {
        EllipticOperator matrix(axes);
        forEachNode(shape, [&](size_t node, const Shape& index) {
            const std::array widths{axes[0].widths[index[0]], axes[1].widths[index[1]],
                                    axes[2].widths[index[2]]};
            const double accessibility = std::clamp(0.5 + distances[node] - ionRadius, 0.0, 1.0);
            matrix.reaction[node] = screening * screening * accessibility * widths[0] * widths[1] * widths[2];
            for (int axis = 0; axis < 3; axis++) {
                const double* x = &axes[axis].coordinates[index[axis]];
                matrix.conductances[axis][node] =
                    index[axis] + 1 == shape[axis]
                        ? 1
                        : computeEdgeDielectric(node, node + matrix.strides[axis]) * widths[(axis + 1) % 3] *
                              widths[(axis + 2) % 3] / (x[1] - x[0]);
            }
        });
        return matrix;
    }

    NodeValues spreadCharges(std::vector<Vec3> points, const std::vector<double>& charges,
                             double scale) const {
        for (Vec3& point : points)
            point += Vec3(shift[0], shift[1], shift[2]);
        const std::vector<double> amounts = spreadAmounts(points, charges, shape, 2);
        NodeValues source(amounts.size());
        std::ranges::transform(amounts, source.begin(), [&](double amount) { return scale * amount; });
        return source;
    }

    /**
     * Replace the interior values, one layer at a time, by an extension of the exterior ones. The gradient is
     * discontinuous at the surface, which would otherwise corrupt the interpolation just outside.
     */
    void extendIntoBody(NodeValues& values) const {
        // The first layer continues the solvent's gradient, if the spacing resolves the Debye length.
        double gradientWeight = 1 / (1 + std::pow(screening, 4));
        const auto row = static_cast<ptrdiff_t>(shape[2]), plane = row * shape[1];
        const std::array<ptrdiff_t, 6> neighborOffsets{-plane, -row, -1, 1, row, plane};
        enum class State : char { Unknown, Queued, Known };
        std::vector<State> states(values.size());
        std::ranges::transform(distances, states.begin(),
                               [](float distance) { return distance < 0 ? State::Unknown : State::Known; });
        std::vector<size_t> layer, nextLayer;
        for (size_t node = 0; node < values.size(); node++)
            if (states[node] == State::Unknown && std::ranges::any_of(neighborOffsets, [&](ptrdiff_t offset) {
                    return distances[node + offset] >= 0;
                }))
                layer.push_back(node);
        for (const size_t node : layer)
            states[node] = State::Queued;
        for (; !layer.empty(); layer = std::exchange(nextLayer, {}), gradientWeight = 0) {
            for (const size_t node : layer) {
                double sum = 0, count = 0;
                for (const ptrdiff_t offset : neighborOffsets) {
                    const size_t other = node + offset;
                    if (states[other] == State::Known) {
                        sum += values[other] + gradientWeight * computeEdgeDielectric(node, other) *
                                                   (values[node] - values[other]);
                        count++;
                    } else if (states[other] == State::Unknown) {
                        states[other] = State::Queued;
                        nextLayer.push_back(other);
                    }
                }
                values[node] = sum / count;
            }
            for (const size_t node : layer)
                states[node] = State::Known;
        }
    }

    /** In steps from the first node of the lattice. */
    std::array<GradedAxis, 3> axes;
    /** The number of Debye lengths over which the mesh resolves the potential. */
    double decayExponent;

private:
    /** Return the lattice indices of the corners of a box around the charges and the ion-free region. */
    std::pair<Shape, Shape> findUniformRange(const Shape& latticeShape,
                                             const std::vector<double>& surfaceDistance,
                                             const std::vector<Vec3>& points) const {
        Shape first{latticeShape[0] / 2, latticeShape[1] / 2, latticeShape[2] / 2}, last = first;
        const auto includePoint = [&](const auto& point) {
            for (int axis = 0; axis < 3; axis++) {
                first[axis] = std::min(first[axis], static_cast<int>(point[axis]) - 1);
                last[axis] = std::max(last[axis], static_cast<int>(std::ceil(point[axis])) + 1);
            }
        };
        std::ranges::for_each(points, includePoint);
        forEachNode(latticeShape, [&](size_t node, const Shape& index) {
            if (surfaceDistance[node] < (ionRadius - BoundaryShift + 0.5) * spacing)
                includePoint(index);
        });
        return {first, last};
    }

    /** Return the harmonic mean of the dielectric constant along an edge, relative to the solvent's. */
    double computeEdgeDielectric(size_t node, size_t neighbor) const {
        const double low = std::min(distances[node], distances[neighbor]),
                     high = std::max(distances[node], distances[neighbor]);
        if (low >= 0)
            return 1;
        const double insideFraction = high <= 0 ? 1 : low / (low - high);
        return 1 / (1 + insideFraction * (dielectricRatio - 1));
    }

    double spacing, screening, ionRadius, dielectricRatio;
    /** A node of the uniform part has its lattice index plus `shift` on the mesh. */
    Shape shape, shift;
    /** From the shifted dielectric boundary, as `ionRadius` is. */
    NodeValues distances;
};

/** Solve the nonlinear equation by inexact Newton steps. Returns the number of linear iterations. */
int solveNonlinear(MultigridSolver& solver, const NodeValues& fixedSource, NodeValues& potential,
                   double tolerance) {
    constexpr int MaxSteps = 100;
    constexpr double ReductionPerStep = 0.1;
    // In kT. The relative error of the linearized sinh is half the square of the deviation.
    constexpr float IgnoredDeviation = 0.01F, MaxDeviation = 0.05F;
    NodeValues& reaction = solver.getOperator().reaction;
    const NodeValues linearReaction = reaction;
    NodeValues source = fixedSource, expansionPoints(potential.size());
    int iterationCount = 0;
    bool isFinal = false;
    for (int step = 0; step < MaxSteps; step++) {
        iterationCount += solver.solve(source, potential, isFinal ? 0 : ReductionPerStep, tolerance);
        float largestDeviation = 0;
        for (size_t n = 0; n < potential.size(); n++) {
            float& point = expansionPoints[n];
            const float deviation = potential[n] - point;
            if (linearReaction[n] == 0 || std::abs(deviation) < IgnoredDeviation)
                continue;
            largestDeviation = std::max(largestDeviation, std::abs(deviation));
            // A step up the exponential overshoots, so it is limited to the potential that gives the ion
            // density which the linearization predicted. Circuit simulators damp a diode's voltage this way.
            float limit = std::abs(point);
            if (std::abs(potential[n]) > limit)
                limit = std::max(limit, std::asinh(std::abs(std::sinh(point) +
                                                            reaction[n] / linearReaction[n] * deviation)));
            point = std::clamp(potential[n], -limit, limit);
            const double growth = std::exp(static_cast<double>(point));
            reaction[n] = linearReaction[n] * (growth + 1 / growth) / 2;
            source[n] = fixedSource[n] + reaction[n] * point - linearReaction[n] * (growth - 1 / growth) / 2;
        }
        if (isFinal && largestDeviation < MaxDeviation)
            return iterationCount;
        isFinal = largestDeviation < MaxDeviation;
    }
    throwException(SolutionName, ": the nonlinear equation did not converge in ", MaxSteps,
                   " Newton steps. Check the units of charges.");
}

void validateSolutionInput(const Vec3& origin, double spacing, const Shape& shape,
                           const std::vector<double>& surfaceDistance, const std::vector<Vec3>& positions,
                           const std::vector<double>& charges, const PoissonBoltzmannSettings& settings) {
    const std::string prefix = formatMessage(SolutionName, ": ");
    for (int axis = 0; axis < 3; axis++)
        requireFinite(prefix + "origin", origin[axis]);
    requirePositive(prefix + "spacing", spacing);
    requirePositive(prefix + "interiorDielectric", settings.interiorDielectric);
    requirePositive(prefix + "solventDielectric", settings.solventDielectric);
    requireNonNegative(prefix + "screening", settings.screening);
    requireNonNegative(prefix + "ionRadius", settings.ionRadius);
    requirePositive(prefix + "thermalEnergy", settings.thermalEnergy);
    requireNonNegative(prefix + "extent", settings.extent);
    constexpr double MaxExtentInSteps = 1e6;
    if (settings.extent > MaxExtentInSteps * spacing)
        throwException(prefix, "extent is ", settings.extent, ", but must be at most ", MaxExtentInSteps,
                       " times the spacing of ", spacing, ".");
    if (surfaceDistance.size() != countNodes(validateShape(SolutionName, shape)))
        throwException(prefix, "surfaceDistance must have one element for each of the ", countNodes(shape),
                       " nodes, got ", surfaceDistance.size(), ".");
    validatePoints(SolutionName, positions, "charges", charges);
    for (const auto& [name, values] : {std::pair("surfaceDistance", &surfaceDistance), {"charges", &charges}})
        for (size_t i = 0; i < values->size(); i++)
            if (!std::isfinite((*values)[i]))
                requireFinite(formatMessage(prefix, "element ", i, " of ", name), (*values)[i]);
}

Vec3 computeLastNode(const Vec3& origin, double spacing, const Shape& shape) {
    return origin + Vec3(shape[0] - 1, shape[1] - 1, shape[2] - 1) * spacing;
}

} // namespace

PoissonBoltzmannSolution::PoissonBoltzmannSolution(const Vec3& origin, double spacing, const Shape& shape,
                                                   const std::vector<double>& surfaceDistance,
                                                   const std::vector<Vec3>& positions,
                                                   const std::vector<double>& charges,
                                                   const PoissonBoltzmannSettings& settings)
    : lowerBound(origin), upperBound(computeLastNode(origin, spacing, shape)) {
    validateSolutionInput(origin, spacing, shape, surfaceDistance, positions, charges, settings);
    std::vector<Vec3> points;
    for (const Vec3& position : positions) {
        validatePoint("positions", position);
        points.push_back((position - origin) / spacing);
    }
    lowerBound -= Vec3(1, 1, 1) * settings.extent;
    upperBound += Vec3(1, 1, 1) * settings.extent;

    const DielectricMesh mesh(spacing, shape, surfaceDistance, points, settings);
    const double bjerrumLength = CoulombConstant / (settings.solventDielectric * settings.thermalEnergy);
    const NodeValues source =
        mesh.spreadCharges(std::move(points), charges, 4 * std::numbers::pi * bjerrumLength / spacing);
    potential.resize(source.size());
    MultigridSolver solver(mesh.createOperator());
    // The energy norm is insensitive to the distant, screened values, which need a smaller tolerance.
    const double tolerance = 1e-4 * std::exp(-0.3 * mesh.decayExponent);
    iterationCount = settings.isNonlinear && settings.screening > 0
                         ? solveNonlinear(solver, source, potential, tolerance)
                         : solver.solve(source, potential, 0, tolerance);
    mesh.extendIntoBody(potential);
    for (float& value : potential)
        value *= settings.thermalEnergy;
    for (int axis = 0; axis < 3; axis++)
        for (const double coordinate : mesh.axes[axis].coordinates)
            coordinates[axis].push_back(origin[axis] + spacing * coordinate);
}

void PoissonBoltzmannSolution::validatePoint(const char* name, const Vec3& point) const {
    for (int axis = 0; axis < 3; axis++) {
        const double roundoff = 1e-9 * (upperBound[axis] - lowerBound[axis]);
        if (!(point[axis] >= lowerBound[axis] - roundoff && point[axis] <= upperBound[axis] + roundoff))
            throwException(SolutionName, ": ", name, " must lie in the box from ", lowerBound, " to ",
                           upperBound, " nm, got ", point, ".");
    }
}

std::vector<double> PoissonBoltzmannSolution::sample(const std::vector<Vec3>& points) const {
    const size_t rowSize = coordinates[2].size(), planeSize = coordinates[1].size() * rowSize;
    std::vector<double> values;
    values.reserve(points.size());
    for (const Vec3& point : points) {
        validatePoint("points", point);
        const CubicStencil x(coordinates[0], point[0]), y(coordinates[1], point[1]),
            z(coordinates[2], point[2]);
        double sum = 0;
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++)
                sum += x.weights[i] * y.weights[j] *
                       z.interpolate(&potential[(x.first + i) * planeSize + (y.first + j) * rowSize]);
        values.push_back(sum);
    }
    return values;
}

std::vector<double> PoissonBoltzmannSolution::resample(const Vec3& origin, double spacing,
                                                       const Shape& shape) const {
    const size_t nodeCount = countNodes(validateShape(SolutionName, shape));
    requirePositive(formatMessage(SolutionName, ": spacing"), spacing);
    for (const Vec3& corner : {origin, computeLastNode(origin, spacing, shape)})
        validatePoint("the lattice's nodes", corner);
    std::array<std::vector<CubicStencil>, 3> stencils;
    for (int axis = 0; axis < 3; axis++)
        for (int i = 0; i < shape[axis]; i++)
            stencils[axis].emplace_back(coordinates[axis], origin[axis] + i * spacing);
    std::vector<double> values, row(coordinates[2].size()), plane(coordinates[1].size() * row.size());
    values.reserve(nodeCount);
    for (const CubicStencil& x : stencils[0]) {
        for (size_t n = 0; n < plane.size(); n++)
            plane[n] = x.interpolate(&potential[n], plane.size());
        for (const CubicStencil& y : stencils[1]) {
            for (size_t n = 0; n < row.size(); n++)
                row[n] = y.interpolate(&plane[n], row.size());
            for (const CubicStencil& z : stencils[2])
                values.push_back(z.interpolate(row.data()));
        }
    }
    return values;
}

} // namespace GridBodyPlugin
