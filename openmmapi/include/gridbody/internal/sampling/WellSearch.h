#pragma once

#include "gridbody/internal/sampling/PairEvaluator.h"
#include "gridbody/internal/sampling/WellMixture.h"

namespace GridBodyPlugin {

struct WellSearchSettings {
    /** The finest grid spacing in nm, which is the scale of the narrowest well. */
    double spacing = 0;
    /** Minima with a higher energy, in kT, are discarded. */
    double maxEnergy = 0;
    bool isLikePair = false;
};

/**
 * Minimize the energy from each of `starts`, and add a well for each minimum that no well covers yet.
 * Returns the lowest energy of these minima in kT, or infinity if there is none.
 */
double addWells(std::vector<Well>& wells, std::span<const PairPose> starts, PairEvaluator& evaluator,
                const WellSearchSettings& settings);

} // namespace GridBodyPlugin
