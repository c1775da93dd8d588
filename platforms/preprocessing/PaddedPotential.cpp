#include "PaddedPotential.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

constexpr int MaxClearance = 15;
constexpr uint8_t MaxSquaredDistance = 255;
constexpr double MaxBlocks = 1 << 20;

/**
 * Apply one pass of a separable distance transform. It converts the slowest axis from nodes to blocks and
 * makes it the fastest, so that three passes restore the order and every inner loop is contiguous.
 *
 * @param cellRange  node n is used by the cells n + cellRange[0] to n + cellRange[1]
 */
std::vector<uint8_t> transformAxis(const std::vector<uint8_t>& input, int nodes, int blocks, int shift,
                                   const std::array<int, 2>& cellRange) {
    const size_t sliceSize = input.size() / nodes;
    std::vector<uint8_t> output(sliceSize * blocks);
    std::vector<uint8_t> nearest(sliceSize);
    for (int block = 0; block < blocks; block++) {
        std::ranges::fill(nearest, MaxSquaredDistance);
        const int window = (MaxClearance + 2) << shift;
        const int last = std::min(nodes - 1, (block << shift) + window);
        for (int node = std::max(0, (block << shift) - window - cellRange[1]); node <= last; node++) {
            const int gap = std::max({0, ((node + cellRange[0]) >> shift) - block - 1,
                                      block - ((node + cellRange[1]) >> shift) - 1});
            if (gap > MaxClearance)
                continue;
            const auto squaredGap = static_cast<uint8_t>(gap * gap);
            const uint8_t maxSource = MaxSquaredDistance - squaredGap;
            const uint8_t* source = &input[node * sliceSize];
            uint8_t* target = nearest.data();
            for (size_t i = 0; i < sliceSize; i++)
                target[i] = std::min<uint8_t>(target[i], std::min(source[i], maxSource) + squaredGap);
        }
        for (size_t i = 0; i < sliceSize; i++)
            output[i * blocks + block] = nearest[i];
    }
    return output;
}

} // namespace

PaddedPotential::PaddedPotential(const Grid& grid, int stencilWidth, const std::array<Boundary, 3>& boundary)
    : toCells(toIndexMatrix(grid)), cellOffset(Vector3d::Constant(stencilWidth / 2.0)),
      cellsPerNm(std::sqrt(EigenDecomposition(toCells * toCells.transpose()).values[2])), grid(grid),
      width(stencilWidth) {
    cellOffset -= toCells * toEigen(grid.getOrigin());
    const int padding = width - 1;
    for (int axis = 0; axis < 3; axis++) {
        const int count = grid.getShape()[axis];
        cells[axis] = count + padding;
        for (int i = 0; i < count + 2 * padding; i++)
            sources[axis].push_back(resolveNode(i - padding, count, boundary[axis]));
    }
    setOrder({2, 1, 0});
}

void PaddedPotential::setOrder(const std::array<int, 3>& axes) {
    // Modulo 8 the strides are 4, 2 and 1, so the nodes of a 2x2x2 block fall into different banks of a
    // cache.
    const auto roundUp = [](size_t minimum, size_t residue) {
        return static_cast<int>(minimum + (8 + residue - minimum % 8) % 8);
    };
    const auto [fast, middle, slow] = axes;
    strides[fast] = 1;
    strides[middle] = roundUp(sources[fast].size(), 2);
    strides[slow] = roundUp(sources[middle].size() * strides[middle], 4);
    length = sources[slow].size() * strides[slow];
}

PaddedPotential::ClearanceMap PaddedPotential::computeClearanceMap() const {
    const std::vector<double>& values = grid.getValues();
    ClearanceMap map;
    if (!std::ranges::contains(values, 0.0))
        return map;
    while (cells.prod() > MaxBlocks * std::pow(8, map.shift))
        map.shift++;
    std::vector<uint8_t> distances(values.size());
    std::ranges::transform(values, distances.begin(),
                           [](double v) { return v == 0 ? MaxSquaredDistance : 0; });
    std::array<int, 3> blocks{};
    for (int axis = 0; axis < 3; axis++) {
        // The far face of the last cell has a block too.
        blocks[axis] = (static_cast<int>(cells[axis]) >> map.shift) + 1;
        distances = transformAxis(distances, grid.getShape()[axis], blocks[axis], map.shift, {0, width - 1});
    }
    map.values = std::move(distances);
    map.strides = {blocks[1] * blocks[2], blocks[2], 1};
    return map;
}

} // namespace GridBodyPlugin
