#pragma once

#include "gridbody/internal/Philox.h"
#include "gridbody/internal/dynamics/StepPlan.h"
#include <numbers>

namespace GridBodyPlugin {

/** Draw three standard normal numbers. The other platforms draw the same ones, to rounding. */
inline Vector3d drawNormalNoise(const StepSettings& settings, long long step, int index, NoiseStream stream) {
    const auto count = static_cast<uint64_t>(step);
    const auto bits =
        computePhilox({static_cast<uint32_t>(count), static_cast<uint32_t>(count >> 32),
                       static_cast<uint32_t>(index), std::to_underlying(stream)},
                      {static_cast<uint32_t>(settings.seed), static_cast<uint32_t>(settings.noiseEpoch)});
    const auto uniform = [&](int i) { return (bits[i] + 0.5) / 4294967296.0; };
    const auto radius = [&](int i) { return std::sqrt(-2 * std::log(uniform(i))); };
    const auto angle = [&](int i) { return 2 * std::numbers::pi * (uniform(i) - 0.5); };
    return {radius(0) * std::cos(angle(1)), radius(0) * std::sin(angle(1)), radius(2) * std::cos(angle(3))};
}

} // namespace GridBodyPlugin
