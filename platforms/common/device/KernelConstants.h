#pragma once

#include <map>
#include <string>

// The constants that the host and the kernels share. This is their only definition.

namespace GridBodyPlugin {

using Defines = std::map<std::string, std::string>;

/** The threads in a block whose lanes cooperate. */
constexpr int Lanes = 32;

/** The fixed-point words of a body's sums, which wrenches.cc describes. */
enum WrenchWord : int { ForceWord = 0, TorqueWord = 3, SizeWord = 6, EnergyWord = 7, WrenchWords = 8 };

/** The 27 adjacent bins, and the oversized bodies. */
constexpr int SearchTasksPerBody = 28;
/** Neighbor lists that exceed their capacity are counted by the logarithm of their length. */
constexpr int LongListClassCount = 32;

/** What a type has under a key, and the key's pair rule. */
enum KeyFlag : int { KeyHasSites = 1, KeyHasPotential = 2, KeyIsOneWay = 4, KeyIsSymmetric = 8 };

/** Where the particle term writes its forces. */
enum class ParticleOutput : int {
    /** It adds them to OpenMM's buffer. */
    ToContext,
    /** Its own array, by rank and slot. */
    BySlot,
    /** Its own array, in the order of the sorted probes. The positions must have that order too. */
    ByProbe
};

/** What one launch of the step kernel does. The constraint solver runs between Kick, Propose and Accept. */
enum class StepStage : int { CompleteStep, Kick, Propose, Accept, UpdatePosesOnly };

/** Get these constants, and those of openmmapi that kernels use, as macros in upper case. */
const Defines& getKernelConstants();

} // namespace GridBodyPlugin
