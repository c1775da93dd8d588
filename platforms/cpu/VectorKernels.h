#pragma once

#include <cstdint>

// The inner loops of the CPU platform. simd/VectorKernels.cpp is compiled once for each instruction set, so
// this interface holds nothing with inline functions, of which the linker might keep the wrong copy.

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace GridBodyPlugin {

/** A PaddedPotential's values, with trailing padding for vector loads that read past the last node. */
struct FloatGrid {
    const float* values;
    int strideX, strideY;
    float cells[3];
    bool isCubic;
};

/** The number of points in a batch. It is the tile size, and a multiple of every vector width. */
constexpr int BatchSize = 32;

/** Nodes (x, y, z, amount), points in cell coordinates, or samples (gradient, value). */
struct alignas(64) Batch {
    float x[BatchSize], y[BatchSize], z[BatchSize], w[BatchSize];
};

/** The total force, torque and energy of sites, in the sites' frame. */
struct NodeSums {
    float force[3], torque[3], energy;
};

/** The sources and constants of a FarField. */
struct FloatFarField {
    const Batch* sources;
    int sourceCount;
    float coulombConstant, screening, inverseCutoff, coreRadius, switchStart;
};

struct VectorKernels {
    /** Sample the listed tiles. `toCells` is three rows of a matrix, each followed by its translation. */
    NodeSums (*sumTiles)(const FloatGrid& grid, const float* toCells, const Batch* tiles, const int* list,
                         int count);
    /** Sample a far field at `count` sites. `toSites` maps the sources' frame to that of the sites. */
    NodeSums (*sumFarField)(const FloatFarField& field, const float* toSites, const Batch* tiles, int count);
    /**
     * Replace points by their samples, with the gradient in cell coordinates. Outside the grid they are 0.
     */
    void (*samplePoints)(const FloatGrid& grid, Batch* batches, int count);
    /** Store drawNormalNoise() of BatchSize indices in x, y and z. */
    void (*drawNoise)(uint32_t seed, uint32_t epoch, uint64_t step, uint32_t stream, const int* indices,
                      Batch& noise);
};

extern const VectorKernels scalarKernels, portableKernels, avx2Kernels, avx512Kernels;

/** Select the widest kernels that this processor supports, or those that GRIDBODY_CPU_VECTORS names. */
const VectorKernels& selectVectorKernels();

} // namespace GridBodyPlugin
// NOLINTEND(modernize-avoid-c-arrays)
