#pragma once

#include "gridbody/internal/Errors.h"
#include "gridtools/MapValues.h"
#include <algorithm>
#include <bit>
#include <cstring>

namespace GridBodyPlugin {

constexpr size_t MapBlockSize = 1 << 22;

/** Reserve capacity for `addedCount` more values. It grows geometrically, but stops at `expectedCount`. */
inline void reserveValues(std::vector<double>& values, size_t addedCount, size_t expectedCount) {
    if (const size_t size = values.size() + addedCount; size > values.capacity())
        values.reserve(std::max(size, std::min(4 * size, expectedCount)));
}

/**
 * Read `count` IEEE numbers of type Real.
 *
 * @param prefix  the first bytes of the values, which were already read
 */
template <class Real>
std::vector<double> readBinaryValues(std::string_view name, const ByteReader& reader, std::string_view prefix,
                                     size_t count, std::endian byteOrder) {
    using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
    std::vector<double> values;
    std::string buffer(prefix.substr(0, count * sizeof(Real)));
    while (true) {
        const size_t blockCount = buffer.size() / sizeof(Real);
        reserveValues(values, blockCount, count);
        for (size_t i = 0; i < blockCount; i++) {
            Bits bits = 0;
            std::memcpy(&bits, &buffer[i * sizeof(Real)], sizeof(Real));
            values.push_back(
                std::bit_cast<Real>(byteOrder == std::endian::native ? bits : std::byteswap(bits)));
        }
        buffer.erase(0, blockCount * sizeof(Real));
        if (values.size() >= count)
            return values;
        const size_t byteCount = values.size() * sizeof(Real) + buffer.size();
        const std::string bytes = reader(std::min(MapBlockSize, count * sizeof(Real) - byteCount));
        if (bytes.empty())
            throwException(name, ": the file is truncated, with ", byteCount, " of the ",
                           count * sizeof(Real), " bytes of its values.");
        buffer += bytes;
    }
}

} // namespace GridBodyPlugin
