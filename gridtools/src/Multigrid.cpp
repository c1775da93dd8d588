#include "Multigrid.h"
#include <numbers>
#include <numeric>

namespace GridBodyPlugin {

namespace {

/** The net flux out of a node along one axis. Subtracting first keeps single precision sufficient. */
struct AxialFlux {
    AxialFlux(const EllipticOperator& matrix, int axis, const NodeValues& input)
        : conductance(matrix.conductances[axis].data()), values(input.data()), stride(matrix.strides[axis]) {}
    float operator()(size_t n) const {
        return conductance[n] * (values[n] - values[n + stride]) +
               conductance[n - stride] * (values[n] - values[n - stride]);
    }
    float getDiagonal(size_t n) const { return conductance[n] + conductance[n - stride]; }
    const float *conductance, *values;
    size_t stride;
};

/** Create a function that returns one element of the product of the seven-point matrix and `input`. */
auto bindProduct(const EllipticOperator& matrix, const NodeValues& input) {
    return [x = AxialFlux(matrix, 0, input), y = AxialFlux(matrix, 1, input), z = AxialFlux(matrix, 2, input),
            reaction = matrix.reaction.data()](size_t n) {
        return x(n) + y(n) + z(n) + reaction[n] * x.values[n];
    };
}

/**
 * Set output[n] = compute(n, output[n]) between the first and last planes, in one vectorized loop. That
 * includes boundary nodes, where residuals are therefore arbitrary; a zero inverse diagonal masks them.
 * If this function is inlined, GCC discards the restrict qualifier and leaves some loops scalar.
 */
template <class Compute>
[[gnu::noinline]] void updateNodes(const EllipticOperator& matrix, float* __restrict output,
                                   Compute compute) {
    const size_t end = matrix.reaction.size() - matrix.strides[0];
    for (size_t n = matrix.strides[0]; n < end; n++)
        output[n] = compute(n, output[n]);
}

/** Multiply by the fourth-order matrix, which is the sum over the axes of A + A (6 diag A)^-1 A. */
void multiplyFourthOrder(const EllipticOperator& matrix, const NodeValues& input, NodeValues& output,
                         NodeValues& scratch) {
    updateNodes(matrix, output.data(), [&](size_t n, float) { return matrix.reaction[n] * input[n]; });
    for (int axis = 0; axis < 3; axis++) {
        updateNodes(matrix, scratch.data(), [flux = AxialFlux(matrix, axis, input)](size_t n, float) {
            return flux(n) / (6 * flux.getDiagonal(n));
        });
        updateNodes(matrix, output.data(),
                    [flux = AxialFlux(matrix, axis, input), correction = AxialFlux(matrix, axis, scratch)](
                        size_t n, float sum) { return sum + flux(n) + correction(n); });
    }
}

double computeDotProduct(const NodeValues& first, const NodeValues& second) {
    return std::transform_reduce(first.begin(), first.end(), second.begin(), 0.0, std::plus(),
                                 [](double left, double right) { return left * right; });
}

/** Call visit(node index, index of its parent on the next level) for each interior node. */
template <class Visit>
void forEachChild(const Shape& shape, const std::array<std::vector<int>, 3>& parents,
                  const Shape& coarseShape, Visit visit) {
    for (int i = 1; i < shape[0] - 1; i++)
        for (int j = 1; j < shape[1] - 1; j++) {
            const size_t row = computeRowOffset(shape, i, j);
            const size_t coarseRow = computeRowOffset(coarseShape, parents[0][i], parents[1][j]);
            for (int k = 1; k < shape[2] - 1; k++)
                visit(row + k, coarseRow + parents[2][k]);
        }
}

/** Merge pairs of interior cells whose total width is at most `maxWidth`, and list each node's parent. */
GradedAxis coarsenAxis(const GradedAxis& fine, double maxWidth, std::vector<int>& parents) {
    GradedAxis coarse;
    const size_t count = fine.widths.size();
    for (size_t i = 0; i < count; i++) {
        double width = fine.widths[i], moment = width * fine.coordinates[i];
        if (i > 0 && i + 2 < count && width + fine.widths[i + 1] <= maxWidth) {
            i++;
            width += fine.widths[i];
            moment += fine.widths[i] * fine.coordinates[i];
        }
        parents.resize(i + 1, coarse.widths.size());
        coarse.coordinates.push_back(moment / width);
        coarse.widths.push_back(width);
    }
    return coarse;
}

} // namespace

EllipticOperator::EllipticOperator(std::array<GradedAxis, 3> meshAxes) : axes(std::move(meshAxes)) {
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = axes[axis].widths.size();
    strides = {computeRowOffset(shape, 1, 0), computeRowOffset(shape, 0, 1), 1};
    reaction.resize(countNodes(shape));
    conductances.fill(reaction);
}

MultigridSolver::Level::Level(EllipticOperator levelMatrix)
    : matrix(std::move(levelMatrix)), inverseDiagonal(matrix.reaction.size()), residual(inverseDiagonal),
      correction(inverseDiagonal), scratch(inverseDiagonal) {}

MultigridSolver::MultigridSolver(EllipticOperator finest) : direction(finest.reaction.size()) {
    levels.emplace_back(std::move(finest));
    for (int depth = 0; std::ranges::max(levels.back().matrix.shape) > 3; depth++)
        addCoarseLevel(std::ldexp(3.0, depth));
}

void MultigridSolver::addCoarseLevel(double maxWidth) {
    const EllipticOperator& fine = levels.back().matrix;
    auto& parents = levels.back().parents;
    EllipticOperator coarse({coarsenAxis(fine.axes[0], maxWidth, parents[0]),
                             coarsenAxis(fine.axes[1], maxWidth, parents[1]),
                             coarsenAxis(fine.axes[2], maxWidth, parents[2])});
    for (int axis = 0; axis < 3; axis++) {
        // An edge between two aggregates contributes in the ratio of its length to that of the coarse edge.
        const std::vector<double>&x = fine.axes[axis].coordinates, &coarseX = coarse.axes[axis].coordinates;
        std::vector<float> ratios(x.size());
        for (size_t i = 0; i + 1 < x.size(); i++)
            if (const int parent = parents[axis][i]; parent != parents[axis][i + 1])
                ratios[i] = (x[i + 1] - x[i]) / (coarseX[parent + 1] - coarseX[parent]);
        forEachNode(fine.shape, [&](size_t node, const Shape& index) {
            const size_t row = computeRowOffset(coarse.shape, parents[0][index[0]], parents[1][index[1]]);
            coarse.conductances[axis][row + parents[2][index[2]]] +=
                ratios[index[axis]] * fine.conductances[axis][node];
        });
    }
    levels.emplace_back(std::move(coarse));
}

void MultigridSolver::updateDiagonals() {
    for (size_t depth = 0; depth < levels.size(); depth++) {
        Level& level = levels[depth];
        const EllipticOperator& matrix = level.matrix;
        const AxialFlux x(matrix, 0, level.scratch), y(matrix, 1, level.scratch), z(matrix, 2, level.scratch);
        for (int i = 1; i < matrix.shape[0] - 1; i++)
            for (int j = 1; j < matrix.shape[1] - 1; j++)
                for (size_t row = computeRowOffset(matrix.shape, i, j), n = row + 1;
                     n < row + matrix.shape[2] - 1; n++)
                    level.inverseDiagonal[n] =
                        1 / (x.getDiagonal(n) + y.getDiagonal(n) + z.getDiagonal(n) + matrix.reaction[n]);
        if (depth + 1 == levels.size())
            break;
        EllipticOperator& coarse = levels[depth + 1].matrix;
        std::ranges::fill(coarse.reaction, 0);
        forEachChild(matrix.shape, level.parents, coarse.shape,
                     [&](size_t node, size_t parent) { coarse.reaction[parent] += matrix.reaction[node]; });
    }
}

void MultigridSolver::runCycle(size_t depth) {
    // Two Jacobi sweeps with these weights form the Chebyshev polynomial for eigenvalues from 1/3 to 2.
    constexpr float Center = 7.0F / 6, RootOffset = 5.0F / 6 / std::numbers::sqrt2_v<float>;
    constexpr float FirstWeight = 1 / (Center + RootOffset), SecondWeight = 1 / (Center - RootOffset);
    Level& level = levels[depth];
    const EllipticOperator& matrix = level.matrix;
    const float *residual = level.residual.data(), *inverseDiagonal = level.inverseDiagonal.data();
    const auto runSweep = [&](const NodeValues& input, NodeValues& output, float weight) {
        updateNodes(matrix, output.data(),
                    [=, values = input.data(), multiply = bindProduct(matrix, input)](size_t n, float) {
                        return values[n] + weight * inverseDiagonal[n] * (residual[n] - multiply(n));
                    });
    };
    updateNodes(matrix, level.scratch.data(),
                [=](size_t n, float) { return FirstWeight * inverseDiagonal[n] * residual[n]; });
    runSweep(level.scratch, level.correction, SecondWeight);
    if (depth + 1 < levels.size()) {
        Level& coarse = levels[depth + 1];
        updateNodes(matrix, level.scratch.data(),
                    [=, multiply = bindProduct(matrix, level.correction)](size_t n, float) {
                        return residual[n] - multiply(n);
                    });
        std::ranges::fill(coarse.residual, 0);
        forEachChild(matrix.shape, level.parents, coarse.matrix.shape,
                     [&](size_t node, size_t parent) { coarse.residual[parent] += level.scratch[node]; });
        runCycle(depth + 1);
        forEachChild(matrix.shape, level.parents, coarse.matrix.shape, [&](size_t node, size_t parent) {
            level.correction[node] += coarse.correction[parent];
        });
    }
    runSweep(level.correction, level.scratch, SecondWeight);
    runSweep(level.scratch, level.correction, FirstWeight);
}

int MultigridSolver::solve(const NodeValues& source, NodeValues& solution, double reduction,
                           double tolerance) {
    constexpr int MaxIterations = 500;
    updateDiagonals();
    Level& finest = levels.front();
    const EllipticOperator& matrix = finest.matrix;
    // The product shares its storage with the correction, which is no longer needed by then.
    NodeValues &residual = finest.residual, &correction = finest.correction, &product = finest.correction;
    multiplyFourthOrder(matrix, solution, product, finest.scratch);
    updateNodes(matrix, residual.data(), [&](size_t n, float) { return source[n] - product[n]; });
    double targetSquare = 0, previousSquare = 0;
    for (int iteration = 0; iteration < MaxIterations; iteration++) {
        runCycle(0);
        const double errorSquare = computeDotProduct(residual, correction);
        if (!std::isfinite(errorSquare))
            throwException("The Poisson-Boltzmann potential overflows single precision. Check the units of "
                           "charges, spacing and extent.");
        if (iteration == 0)
            targetSquare = reduction * reduction * errorSquare;
        if (errorSquare <=
            std::max(targetSquare, tolerance * tolerance * computeDotProduct(source, solution)))
            return iteration;
        const float momentum = iteration == 0 ? 0 : errorSquare / previousSquare;
        previousSquare = errorSquare;
        updateNodes(matrix, direction.data(),
                    [&, momentum](size_t n, float value) { return correction[n] + momentum * value; });
        multiplyFourthOrder(matrix, direction, product, finest.scratch);
        const float step = errorSquare / computeDotProduct(direction, product);
        updateNodes(matrix, solution.data(),
                    [&, step](size_t n, float value) { return value + step * direction[n]; });
        updateNodes(matrix, residual.data(),
                    [&, step](size_t n, float value) { return value - step * product[n]; });
    }
    throwException("The Poisson-Boltzmann solver did not converge in ", MaxIterations, " iterations.");
}

} // namespace GridBodyPlugin
