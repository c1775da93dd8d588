#pragma once

#include "gridbody/internal/Algebra.h"
#include "gridbody/internal/Philox.h"
#include <numbers>

namespace GridBodyPlugin {

/** The random numbers of one sample. They depend only on the seed and the sample's index. */
class RandomSequence {
public:
    /** @param step, stream  select further sequences. Those of one stream overlap after four numbers. */
    RandomSequence(uint32_t seed, uint64_t sampleIndex, uint32_t step = 0, uint32_t stream = 0)
        : counter{static_cast<uint32_t>(sampleIndex), static_cast<uint32_t>(sampleIndex >> 32), step, stream},
          seed(seed) {}

    /** Draw from the open interval (0, 1). */
    double drawUniform() {
        if (usedCount == words.size()) {
            words = computePhilox(counter, {seed, 0});
            counter[2]++;
            usedCount = 0;
        }
        return (words[usedCount++] + 0.5) * 0x1p-32;
    }

    /** Draw a point on a circle. */
    Eigen::Vector2d drawOnCircle(double radius) {
        const double angle = 2 * std::numbers::pi * drawUniform();
        return {radius * std::cos(angle), radius * std::sin(angle)};
    }

    Eigen::Vector2d drawNormalPair() { return drawOnCircle(std::sqrt(-2 * std::log(drawUniform()))); }

    Vector3d drawDirection() {
        const double z = 2 * drawUniform() - 1;
        const Eigen::Vector2d xy = drawOnCircle(std::sqrt(1 - z * z));
        return {xy[0], xy[1], z};
    }

    /** Draw a uniform rotation (Shoemake, "Uniform random rotations", Graphics Gems III, 1992). */
    Eigen::Quaterniond drawRotation() {
        const double fraction = drawUniform();
        const Eigen::Vector2d a = drawOnCircle(std::sqrt(fraction));
        const Eigen::Vector2d b = drawOnCircle(std::sqrt(1 - fraction));
        return {a[0], a[1], b[0], b[1]};
    }

private:
    std::array<uint32_t, 4> counter, words{};
    uint32_t seed;
    size_t usedCount = 4;
};

} // namespace GridBodyPlugin
