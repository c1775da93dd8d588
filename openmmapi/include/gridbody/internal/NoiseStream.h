#pragma once

#include <cstdint>

namespace GridBodyPlugin {

/** Each use of random numbers has its own stream, so that none repeats another's. */
enum class NoiseStream : std::uint8_t {
    BodyTranslation,
    BodyRotation,
    Particle,
    WalkerTranslation,
    WalkerFirstModes,
    WalkerSecondModes,
    WalkerBridge,
    WalkerDirection,
    WalkerRotation,
    WalkerReturn,
    WalkerRoulette,
    WalkerEncounter
};

} // namespace GridBodyPlugin
