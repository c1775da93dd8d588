#pragma once

#include "GridSampler.h"
#include "PaddedPotential.h"
#include "TiledSites.h"
#include "VectorKernels.h"

// Grids in the form that the vector kernels read.

namespace GridBodyPlugin {

struct CpuSites {
    static constexpr int TilesPerCluster = 8;
    struct Sphere {
        Eigen::Vector3f center;
        float radius;
    };

    explicit CpuSites(const SiteSet& siteSet);

    std::vector<Batch> tiles;
    std::vector<Sphere> tileSpheres, clusterSpheres;
};

class CpuPotential {
public:
    CpuPotential(const Grid& grid, int stencilWidth, const std::array<Boundary, 3>& boundary);
    CpuPotential(const CpuPotential&) = delete;
    CpuPotential& operator=(const CpuPotential&) = delete;

    /** Return whether a sphere (center in cell coordinates, radius in nm) may overlap non-zero values. */
    bool mayTouch(const Eigen::Vector3f& center, float radius) const {
        const Eigen::Vector3f inside = center.cwiseMax(0).cwiseMin(Eigen::Vector3f(view.cells));
        // The margin covers rounding, for a single node right at the edge.
        const float cutoff = radius * static_cast<float>(layout.cellsPerNm) + 0.01F;
        const float slack = cutoff * cutoff - (center - inside).squaredNorm();
        if (!(radius >= 0 && slack >= 0))
            return false;
        const auto getBlockOffset = [&](int axis) {
            return (static_cast<int>(inside[axis]) >> map.shift) * map.strides[axis];
        };
        return static_cast<float>(map.values[getBlockOffset(0) + getBlockOffset(1) + getBlockOffset(2)]
                                  << (2 * map.shift)) <= slack;
    }

    /** Convert `point` to cell coordinates and apply the boundary conditions. */
    Vector3d toCellCoordinates(const Vector3d& point) const;
    /** Return whether a sample needs no node beyond a Zero boundary. */
    bool isInterior(const Vector3d& cell) const;
    bool hasZeroBoundaries() const { return boundary == std::array<Boundary, 3>{}; }

    PaddedPotential layout;
    FloatGrid view{};

private:
    std::array<Boundary, 3> boundary;
    double margin;
    PaddedPotential::ClearanceMap map;
    std::vector<float> values;
};

/** A queue of points to sample in one potential. */
class SampleQueue {
public:
    void add(const Vector3d& cell) {
        if (count == batches.size() * BatchSize)
            batches.emplace_back();
        Batch& batch = batches[count / BatchSize];
        const size_t lane = count++ % BatchSize;
        batch.x[lane] = static_cast<float>(cell[0]);
        batch.y[lane] = static_cast<float>(cell[1]);
        batch.z[lane] = static_cast<float>(cell[2]);
    }

    /**
     * Sample the points, and call `consume(index, sample)` for each, with the gradient in the grid's frame.
     */
    template <class Consumer>
    void drain(const VectorKernels& kernels, const CpuPotential& potential, Consumer consume) {
        kernels.samplePoints(potential.view, batches.data(),
                             static_cast<int>((count + BatchSize - 1) / BatchSize));
        const Matrix3d toFrame = potential.layout.toCells.transpose();
        for (size_t i = 0; i < count; i++) {
            const Batch& batch = batches[i / BatchSize];
            const size_t lane = i % BatchSize;
            consume(i, Sample{batch.w[lane], toFrame * Vector3d(batch.x[lane], batch.y[lane], batch.z[lane]),
                              true});
        }
        count = 0;
    }

private:
    std::vector<Batch> batches;
    size_t count = 0;
};

} // namespace GridBodyPlugin
