#pragma once

#include "gridbody/internal/GridSupport.h"
#include <cstdint>

namespace GridBodyPlugin {

/**
 * A potential laid out so that sampling it takes one bounds check: extra nodes around the grid hold the
 * values of its boundary conditions.
 *
 * Its "cell coordinates" count steps from the corner of the region where it can differ from its value far
 * away. A point is inside for 0 <= coordinate < cells, and the floor of the coordinate is the padded index
 * of the first node that the sample needs.
 */
class PaddedPotential {
public:
    /** A lower bound on the distance to where the potential is not zero, for blocks of cells. */
    struct ClearanceMap {
        /** A block is 2^shift cells wide. */
        int shift = 0;
        /** The strides of `values`, which are all zero if a single element applies to every block. */
        std::array<int, 3> strides{};
        /** Squared distances in blocks, capped at 255. */
        std::vector<uint8_t> values{0};
    };

    PaddedPotential(const Grid& grid, int stencilWidth, const std::array<Boundary, 3>& boundary);

    /** Set the order of the axes in memory, from the fastest. The default is z, y, x. */
    void setOrder(const std::array<int, 3>& axes);
    size_t getNumNodes() const { return length; }

    /** Write the padded values. */
    template <class Real>
    void copyValues(Real* output) const {
        for (size_t x = 0; x < sources[0].size(); x++)
            for (size_t y = 0; y < sources[1].size(); y++) {
                const int i = sources[0][x];
                const int j = sources[1][y];
                Real* row = output + x * strides[0] + y * strides[1];
                for (const int k : sources[2]) {
                    *row = i < 0 || j < 0 || k < 0 ? 0 : static_cast<Real>(grid.getValue(i, j, k));
                    row += strides[2];
                }
            }
    }

    /** Compute the clearance map. Every boundary must be Zero. */
    ClearanceMap computeClearanceMap() const;

    /** The index offset between adjacent nodes along each axis. */
    std::array<int, 3> strides{};
    Vector3d cells;
    /** Cell coordinates are toCells * point + cellOffset. */
    Matrix3d toCells;
    Vector3d cellOffset;
    /** The maximum length, in cell coordinates, of a 1 nm vector. */
    double cellsPerNm;

private:
    Grid grid;
    int width;
    size_t length = 0;
    /** For each padded index, the grid's index that it copies, or -1 for zero. */
    std::array<std::vector<int>, 3> sources;
};

} // namespace GridBodyPlugin
