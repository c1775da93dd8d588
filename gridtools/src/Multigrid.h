#pragma once

#include "GradedAxis.h"
#include "Lattice.h"

namespace GridBodyPlugin {

/** One value for each node of a mesh, including its boundary. The last axis runs fastest. */
using NodeValues = std::vector<float>;

/** The finite-volume form of -div(a grad u) + b u on a tensor-product mesh, with u = 0 on the boundary. */
struct EllipticOperator {
    /** Allocate the coefficients, as zeros. */
    explicit EllipticOperator(std::array<GradedAxis, 3> axes);

    std::array<GradedAxis, 3> axes;
    Shape shape;
    std::array<size_t, 3> strides;
    /** a * area / length of the edge from each node to the next along each axis. All must be positive. */
    std::array<NodeValues, 3> conductances;
    /** b * volume of each node. */
    NodeValues reaction;
};

/** Call visit(node index, indices along the axes) for each node. */
template <class Visit>
void forEachNode(const Shape& shape, Visit visit) {
    size_t node = 0;
    for (int i = 0; i < shape[0]; i++)
        for (int j = 0; j < shape[1]; j++)
            for (int k = 0; k < shape[2]; k++)
                visit(node++, Shape{i, j, k});
}

/**
 * Conjugate gradients for an EllipticOperator with a fourth-order correction, preconditioned by a multigrid
 * V-cycle of the seven-point stencil.
 *
 * Each level merges only the narrowest cells along each axis. Those are the directions of strong coupling, so
 * a point smoother suffices however anisotropic the cells are.
 */
class MultigridSolver {
public:
    explicit MultigridSolver(EllipticOperator finest);
    /** Get the operator. Its reaction coefficients may be changed between calls of solve(). */
    EllipticOperator& getOperator() { return levels.front().matrix; }
    /**
     * Improve `solution` until the energy norm of its error has decreased by the factor `reduction`, or is
     * below `tolerance` times that of the solution. Returns the number of iterations.
     */
    int solve(const NodeValues& source, NodeValues& solution, double reduction, double tolerance);

private:
    struct Level {
        explicit Level(EllipticOperator matrix);
        EllipticOperator matrix;
        /** The index on the next level of each node along each axis. */
        std::array<std::vector<int>, 3> parents;
        NodeValues inverseDiagonal, residual, correction, scratch;
    };
    void addCoarseLevel(double maxWidth);
    void updateDiagonals();
    void runCycle(size_t depth);

    std::vector<Level> levels;
    NodeValues direction;
};

} // namespace GridBodyPlugin
