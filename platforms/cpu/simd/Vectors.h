#pragma once

#include <cstdint>
#include <cstring>
#if VECTOR_WIDTH > 4
#include <immintrin.h>
#endif

// Vectors of VECTOR_WIDTH lanes, from the vector extension that GCC and Clang share. OpenMM's own vector
// classes stop at AVX2.

// NOLINTBEGIN(misc-anonymous-namespace-in-header, portability-simd-intrinsics)
namespace GridBodyPlugin {
namespace {

inline constexpr int Width = VECTOR_WIDTH;
using Floats = float __attribute__((vector_size(4 * Width)));
using Ints = int32_t __attribute__((vector_size(4 * Width)));
using Words = uint32_t __attribute__((vector_size(4 * Width)));

template <class Vector, class Element>
Vector load(const Element* source) {
    Vector vector;
    std::memcpy(&vector, source, sizeof(vector));
    return vector;
}

inline void store(float* target, Floats vector) {
    std::memcpy(target, &vector, sizeof(vector));
}

inline float sumLanes(Floats vector) {
    float sum = 0;
    for (int lane = 0; lane < Width; lane++)
        sum += vector[lane];
    return sum;
}

/** Four consecutive floats for each lane. */
struct Quads {
    Floats a, b, c, d;
};

#if VECTOR_WIDTH > 4

#if VECTOR_WIDTH == 16
#define WIDE(name) _mm512_##name
#else
#define WIDE(name) _mm256_##name
#endif

inline bool isAnyLaneSet(Ints mask) {
#if VECTOR_WIDTH == 16
    return _mm512_test_epi32_mask(reinterpret_cast<__m512i>(mask), reinterpret_cast<__m512i>(mask)) != 0;
#else
    return _mm256_movemask_ps(reinterpret_cast<Floats>(mask)) != 0;
#endif
}

/** Load and concatenate the quads of every fourth lane. */
inline Floats loadEveryFourth(const float* base, const int* offsets) {
    const auto quad = [&](int i) { return _mm_loadu_ps(base + offsets[4 * i]); };
#if VECTOR_WIDTH == 16
    return _mm512_insertf32x4(
        _mm512_insertf32x4(_mm512_insertf32x4(_mm512_castps128_ps512(quad(0)), quad(1), 1), quad(2), 2),
        quad(3), 3);
#else
    return _mm256_set_m128(quad(1), quad(0));
#endif
}

// A linear combination of quads needs one transposition at its end, instead of one for each quad. Until then,
// part n of the lanes' quads is a vector that holds the whole quads of the lanes n, n + 4 and so on.

template <int Part>
Floats loadPart(const float* base, const int* offsets) {
    return loadEveryFourth(base, offsets + Part);
}

/** Repeat each lane's factor over that lane's quad in a part. */
template <int Part>
Floats spreadOverPart(Floats factors) {
    return WIDE(permute_ps)(factors, Part * 0x55);
}

inline Quads joinParts(Floats p, Floats q, Floats r, Floats s) {
    const Floats pqLow = WIDE(unpacklo_ps)(p, q);
    const Floats rsLow = WIDE(unpacklo_ps)(r, s);
    const Floats pqHigh = WIDE(unpackhi_ps)(p, q);
    const Floats rsHigh = WIDE(unpackhi_ps)(r, s);
    return {WIDE(shuffle_ps)(pqLow, rsLow, 0x44), WIDE(shuffle_ps)(pqLow, rsLow, 0xEE),
            WIDE(shuffle_ps)(pqHigh, rsHigh, 0x44), WIDE(shuffle_ps)(pqHigh, rsHigh, 0xEE)};
}

#else

inline bool isAnyLaneSet(Ints mask) {
    int32_t any = 0;
    for (int lane = 0; lane < Width; lane++)
        any |= mask[lane];
    return any != 0;
}

// In narrow vectors, part n is element n of each lane's quad.

template <int Part>
Floats loadPart(const float* base, const int* offsets) {
    Floats part{};
    for (int lane = 0; lane < Width; lane++)
        part[lane] = base[offsets[lane] + Part];
    return part;
}

template <int Part>
Floats spreadOverPart(Floats factors) {
    return factors;
}

inline Quads joinParts(Floats p, Floats q, Floats r, Floats s) {
    return {p, q, r, s};
}

#endif

/** Load each lane's quad. One load per lane and a transposition replace four gather instructions. */
inline Quads loadQuads(const float* base, const int* offsets) {
    return joinParts(loadPart<0>(base, offsets), loadPart<1>(base, offsets), loadPart<2>(base, offsets),
                     loadPart<3>(base, offsets));
}

} // namespace
} // namespace GridBodyPlugin
// NOLINTEND(misc-anonymous-namespace-in-header, portability-simd-intrinsics)
