#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace GridBodyPlugin {

/** One axis of a tensor-product mesh. The first and last nodes are on the boundary. */
struct GradedAxis {
    std::vector<double> coordinates;
    /** The quadrature weight of each node, which is about the width of its cell. */
    std::vector<double> widths;
};

/** How the nodes continue beyond the uniform part of an axis. Lengths are in steps of the uniform part. */
struct Grading {
    /** The distance up to which the mesh must resolve the potential. */
    double accurateDistance;
    /** The distance that the interior nodes must cover. */
    double coveredDistance;
    /** The largest length of the uniform part along any axis. */
    double bodySize;
    /** The inverse Debye length. */
    double screening;
};

/** Compute the distances of the outer nodes from the uniform part, in increasing order. */
std::vector<double> computeGradedOffsets(const Grading& grading);

/** Create an axis with nodes at the integers from `first` to `last`, and at `offsets` beyond each end. */
GradedAxis createGradedAxis(int first, int last, const std::vector<double>& offsets);

/** The weights of cubic Lagrange interpolation, for the four nodes from `first`. */
struct CubicStencil {
    CubicStencil(const std::vector<double>& coordinates, double position);
    template <class Value>
    double interpolate(const Value* values, size_t stride = 1) const {
        values += first * stride;
        return weights[0] * values[0] + weights[1] * values[stride] + weights[2] * values[2 * stride] +
               weights[3] * values[3 * stride];
    }
    int first;
    std::array<double, 4> weights;
};

} // namespace GridBodyPlugin
