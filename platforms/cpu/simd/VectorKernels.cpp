// Compiled once for each instruction set, with VECTOR_WIDTH and VECTOR_SET defined.

#include "VectorKernels.h"
#include "Vectors.h"
#include <numbers>

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace GridBodyPlugin {

namespace {

/** A point; or a gradient, with the value in w. */
struct SimdFloat4 {
    Floats x, y, z, w;
};

Quads computeCatmullRom(Floats t) {
    return {t * (t * (1 - 0.5F * t) - 0.5F), 1 + t * t * (1.5F * t - 2.5F), t * (0.5F + t * (2 - 1.5F * t)),
            t * t * (0.5F * t - 0.5F)};
}

Quads computeCatmullRomSlope(Floats t) {
    return {t * (2 - 1.5F * t) - 0.5F, t * (4.5F * t - 5), 0.5F + t * (4 - 4.5F * t), t * (1.5F * t - 1)};
}

Floats dot(const Quads& p, const Quads& q) {
    return p.a * q.a + p.b * q.b + p.c * q.c + p.d * q.d;
}

/** Interpolate one part of the rows along x and y. The result has the slopes in x and y, and the value in w.
 */
template <int Part>
__attribute__((always_inline)) inline SimdFloat4
interpolateRows(const FloatGrid& grid, const int* nodes, const Quads& weightsX, const Quads& slopesX,
                const Quads& weightsY, const Quads& slopesY) {
    const auto spread = [](const Quads& q) {
        return Quads{spreadOverPart<Part>(q.a), spreadOverPart<Part>(q.b), spreadOverPart<Part>(q.c),
                     spreadOverPart<Part>(q.d)};
    };
    const Quads wy = spread(weightsY), sy = spread(slopesY);
    SimdFloat4 sum{};
    const auto addPlane = [&](int i, Floats weight, Floats slope) {
        const auto row = [&](int j) {
            return loadPart<Part>(grid.values + i * grid.strideX + j * grid.strideY, nodes);
        };
        const Quads rows{row(0), row(1), row(2), row(3)};
        const Floats value = dot(rows, wy);
        sum.x += spreadOverPart<Part>(slope) * value;
        sum.y += spreadOverPart<Part>(weight) * dot(rows, sy);
        sum.w += spreadOverPart<Part>(weight) * value;
    };
    addPlane(0, weightsX.a, slopesX.a);
    addPlane(1, weightsX.b, slopesX.b);
    addPlane(2, weightsX.c, slopesX.c);
    addPlane(3, weightsX.d, slopesX.d);
    return sum;
}

__attribute__((flatten)) inline SimdFloat4 interpolateCubic(const FloatGrid& grid, const int* nodes,
                                                            const SimdFloat4& t) {
    const Quads wx = computeCatmullRom(t.x), sx = computeCatmullRomSlope(t.x);
    const Quads wy = computeCatmullRom(t.y), sy = computeCatmullRomSlope(t.y);
    const SimdFloat4 p = interpolateRows<0>(grid, nodes, wx, sx, wy, sy);
    const SimdFloat4 q = interpolateRows<1>(grid, nodes, wx, sx, wy, sy);
    const SimdFloat4 r = interpolateRows<2>(grid, nodes, wx, sx, wy, sy);
    const SimdFloat4 s = interpolateRows<3>(grid, nodes, wx, sx, wy, sy);
    const Quads wz = computeCatmullRom(t.z), values = joinParts(p.w, q.w, r.w, s.w);
    return {dot(joinParts(p.x, q.x, r.x, s.x), wz), dot(joinParts(p.y, q.y, r.y, s.y), wz),
            dot(values, computeCatmullRomSlope(t.z)), dot(values, wz)};
}

inline SimdFloat4 interpolateLinear(const FloatGrid& grid, const int* nodes, const SimdFloat4& t) {
    Floats values[2], slopesY[2], slopesZ[2];
    for (int i = 0; i < 2; i++) {
        const Quads near = loadQuads(grid.values + i * grid.strideX, nodes);
        const Quads far = loadQuads(grid.values + i * grid.strideX + grid.strideY, nodes);
        const Floats stepNear = near.b - near.a;
        const Floats stepFar = far.b - far.a;
        const Floats valueNear = near.a + stepNear * t.z;
        slopesY[i] = far.a + stepFar * t.z - valueNear;
        slopesZ[i] = stepNear + (stepFar - stepNear) * t.y;
        values[i] = valueNear + slopesY[i] * t.y;
    }
    const Floats slopeX = values[1] - values[0];
    return {slopeX, slopesY[0] + (slopesY[1] - slopesY[0]) * t.x,
            slopesZ[0] + (slopesZ[1] - slopesZ[0]) * t.x, values[0] + slopeX * t.x};
}

Ints isInside(const FloatGrid& grid, const SimdFloat4& u) {
    return (u.x >= 0) & (u.y >= 0) & (u.z >= 0) & (u.x < grid.cells[0]) & (u.y < grid.cells[1]) &
           (u.z < grid.cells[2]);
}

/** Interpolate the grid at `u`. Lanes that are not `inside` sample the first cell. */
template <bool IsCubic>
__attribute__((always_inline)) inline SimdFloat4 sampleGrid(const FloatGrid& grid, SimdFloat4 u,
                                                            Ints inside) {
    Ints node{};
    const auto split = [&](Floats& coordinate, int stride) {
        coordinate = inside ? coordinate : 0;
        const auto cell = __builtin_convertvector(coordinate, Ints);
        coordinate -= __builtin_convertvector(cell, Floats);
        node += cell * stride;
    };
    split(u.x, grid.strideX);
    split(u.y, grid.strideY);
    split(u.z, 1);
    int nodes[Width];
    std::memcpy(nodes, &node, sizeof(nodes));
    return IsCubic ? interpolateCubic(grid, nodes, u) : interpolateLinear(grid, nodes, u);
}

SimdFloat4 loadPoints(const Batch& batch, int first) {
    return {load<Floats>(batch.x + first), load<Floats>(batch.y + first), load<Floats>(batch.z + first),
            load<Floats>(batch.w + first)};
}

/** The force, torque and energy in each lane. */
struct SiteSums {
    /** @param g  the gradient of a site's energy, with the energy in w */
    void add(const SimdFloat4& site, const SimdFloat4& g) {
        force = {force.x - g.x, force.y - g.y, force.z - g.z, force.w + g.w};
        torque = {torque.x - site.y * g.z + site.z * g.y, torque.y - site.z * g.x + site.x * g.z,
                  torque.z - site.x * g.y + site.y * g.x, Floats{}};
    }
    NodeSums reduce() const {
        return {{sumLanes(force.x), sumLanes(force.y), sumLanes(force.z)},
                {sumLanes(torque.x), sumLanes(torque.y), sumLanes(torque.z)},
                sumLanes(force.w)};
    }

    SimdFloat4 force{}, torque{};
};

template <bool IsCubic>
NodeSums sumTilesImpl(const FloatGrid& grid, const float* m, const Batch* tiles, const int* list, int count) {
    SiteSums sums;
    for (int tile = 0; tile < count; tile++)
        for (int first = 0; first < BatchSize; first += Width) {
            const SimdFloat4 node = loadPoints(tiles[list[tile]], first);
            const auto row = [&](const float* r) {
                return r[3] + r[0] * node.x + r[1] * node.y + r[2] * node.z;
            };
            const SimdFloat4 u{row(m), row(m + 4), row(m + 8), Floats{}};
            const Ints inside = isInside(grid, u);
            if (!isAnyLaneSet(inside))
                continue;
            const SimdFloat4 s = sampleGrid<IsCubic>(grid, u, inside);
            const Floats amount = inside ? node.w : 0;
            const auto column = [&](const float* c) {
                return (c[0] * s.x + c[4] * s.y + c[8] * s.z) * amount;
            };
            sums.add(node, {column(m), column(m + 1), column(m + 2), s.w * amount});
        }
    return sums.reduce();
}

NodeSums sumTiles(const FloatGrid& grid, const float* toCells, const Batch* tiles, const int* list,
                  int count) {
    return (grid.isCubic ? sumTilesImpl<true> : sumTilesImpl<false>)(grid, toCells, tiles, list, count);
}

Floats computeSquareRoot(Floats x) {
    for (int lane = 0; lane < Width; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
}

/** Compute exp(-x) for x >= 0, from a Taylor series about the nearest power of two. */
Floats computeDecay(Floats x) {
    x = x < 80 ? x : 80;
    const auto exponent = __builtin_convertvector(x * std::numbers::log2e_v<float> + 0.5F, Ints);
    const Floats r = __builtin_convertvector(exponent, Floats) * std::numbers::ln2_v<float> - x;
    const Floats series =
        1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720))))));
    const Ints power = (127 - exponent) << 23;
    return series * load<Floats>(&power);
}

NodeSums sumFarField(const FloatFarField& field, const float* m, const Batch* tiles, int count) {
    const float switchScale = field.inverseCutoff / (1 - field.switchStart);
    const float switchOffset = field.switchStart / (1 - field.switchStart);
    const float squaredCore = field.coreRadius * field.coreRadius;
    SiteSums sums;
    for (int first = 0; first < count; first += Width) {
        const SimdFloat4 site = loadPoints(tiles[first / BatchSize], first % BatchSize);
        SimdFloat4 sample{};
        for (int index = 0; index < field.sourceCount; index++) {
            const Batch& batch = field.sources[index / BatchSize];
            const int i = index % BatchSize;
            const auto row = [&](const float* r) {
                return r[3] + r[0] * batch.x[i] + r[1] * batch.y[i] + r[2] * batch.z[i];
            };
            const Floats x = site.x - row(m), y = site.y - row(m + 4), z = site.z - row(m + 8);
            const Floats square = x * x + y * y + z * z;
            const Floats clampedSquare = square > squaredCore ? square : squaredCore;
            const Floats clamped = computeSquareRoot(clampedSquare);
            // This is the product of the clamped distance and the smoothed one, so one division inverts both.
            const Floats product = 0.5F * (clampedSquare + square);
            const Floats inverseProduct = 1 / (product * clamped);
            const Floats inverseClamped = inverseProduct * product;
            const Floats distance = product * inverseClamped;
            const Floats inverseDistance = inverseProduct * clampedSquare;
            Floats t = distance * switchScale - switchOffset;
            t = t > 0 ? t : 0;
            t = t < 1 ? t : 1;
            const Floats factor = 1 - t * t * (3 - 2 * t);
            const Floats term = batch.w[i] * computeDecay(field.screening * distance) * inverseDistance;
            const Floats slope =
                term * inverseClamped *
                (6 * switchScale * t * (t - 1) - factor * (field.screening + inverseDistance));
            sample = {sample.x + slope * x, sample.y + slope * y, sample.z + slope * z,
                      sample.w + term * factor};
        }
        const Floats amount = site.w * field.coulombConstant;
        sums.add(site, {sample.x * amount, sample.y * amount, sample.z * amount, sample.w * amount});
    }
    return sums.reduce();
}

void samplePoints(const FloatGrid& grid, Batch* batches, int count) {
    for (Batch* batch = batches; batch != batches + count; batch++)
        for (int first = 0; first < BatchSize; first += Width) {
            const SimdFloat4 u = loadPoints(*batch, first);
            const Ints inside = isInside(grid, u);
            const SimdFloat4 s =
                grid.isCubic ? sampleGrid<true>(grid, u, inside) : sampleGrid<false>(grid, u, inside);
            store(batch->x + first, inside ? s.x : 0);
            store(batch->y + first, inside ? s.y : 0);
            store(batch->z + first, inside ? s.z : 0);
            store(batch->w + first, inside ? s.w : 0);
        }
}

Floats toUniform(Words bits) {
    return (__builtin_convertvector(bits, Floats) + 0.5F) * 0x1p-32F;
}

/**
 * Compute sqrt(-2 log u) from the series of the inverse hyperbolic tangent about the nearest power of two.
 */
Floats computeNormalRadius(Floats u) {
    const Ints exponent = (load<Ints>(&u) - 0x3F3504F3) >> 23;
    const Ints scaled = load<Ints>(&u) - exponent * (1 << 23);
    const Floats s = (load<Floats>(&scaled) - 1) / (load<Floats>(&scaled) + 1);
    const Floats s2 = s * s;
    return computeSquareRoot(-1.38629436F * __builtin_convertvector(exponent, Floats) -
                             4 * s * (1 + s2 * (1.0F / 3 + s2 * (1.0F / 5 + s2 * (1.0F / 7 + s2 / 9)))));
}

/** Compute the cosine and sine of 2 pi (u - 1/2), in x and y, from Taylor series for half the angle. */
SimdFloat4 computeNormalDirection(Floats u) {
    const Floats half = std::numbers::pi_v<float> * (u - 0.5F);
    Floats cosine = Floats{} + 1;
    Floats sine = cosine;
    for (int n = 12; n > 0; n -= 2) {
        cosine = 1 - half * half * cosine * (1.0F / static_cast<float>(n * (n - 1)));
        sine = 1 - half * half * sine * (1.0F / static_cast<float>(n * (n + 1)));
    }
    sine *= half;
    return {cosine * cosine - sine * sine, 2 * sine * cosine, Floats{}, Floats{}};
}

void drawNoise(uint32_t seed, uint32_t epoch, uint64_t step, uint32_t stream, const int* indices,
               Batch& noise) {
    // Philox4x32-10, in plain loops: compilers find the widening multiplication there, and not in vectors.
    uint32_t words[4][BatchSize];
    for (int i = 0; i < BatchSize; i++) {
        uint32_t c[]{static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32),
                     static_cast<uint32_t>(indices[i]), stream};
        for (uint32_t round = 0; round < 10; round++) {
            const uint64_t a = uint64_t{0xD2511F53} * c[0];
            const uint64_t b = uint64_t{0xCD9E8D57} * c[2];
            c[0] = static_cast<uint32_t>(b >> 32) ^ c[1] ^ (seed + round * 0x9E3779B9);
            c[1] = static_cast<uint32_t>(b);
            c[2] = static_cast<uint32_t>(a >> 32) ^ c[3] ^ (epoch + round * 0xBB67AE85);
            c[3] = static_cast<uint32_t>(a);
        }
        for (int word = 0; word < 4; word++)
            words[word][i] = c[word];
    }
    for (int first = 0; first < BatchSize; first += Width) {
        const auto uniform = [&](int word) { return toUniform(load<Words>(words[word] + first)); };
        const Floats radius = computeNormalRadius(uniform(0));
        const SimdFloat4 direction = computeNormalDirection(uniform(1));
        store(noise.x + first, radius * direction.x);
        store(noise.y + first, radius * direction.y);
        store(noise.z + first, computeNormalRadius(uniform(2)) * computeNormalDirection(uniform(3)).x);
    }
}

} // namespace

const VectorKernels VECTOR_SET{sumTiles, sumFarField, samplePoints, drawNoise};

} // namespace GridBodyPlugin
// NOLINTEND(modernize-avoid-c-arrays)
