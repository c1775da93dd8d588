#pragma once

#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** The cutoffs of a binned neighbor search, from which a few oversized bodies are excluded. */
struct SearchPlan {
    static constexpr size_t MaxOversizedBodies = 32;

    explicit SearchPlan(const EnergyModel& model);

    /** The first replica's bodies that are far larger than nearly all others. They are not binned. */
    std::vector<int> oversizedBodies;
    std::vector<bool> isOversizedType;
    /** The cutoffs of EnergyModel, for binned bodies only; 0 if the term is absent. */
    double bodyCutoff = 0, particleCutoff = 0, farFieldCutoff = 0;
    /** Whether the pair rule lets sites sample only the potentials of bodies with higher indices. */
    bool onlyLaterBodiesAct;
};

/** Bins at least as wide as a cutoff. They repeat with the box, or in an open system after MaxBinCount. */
struct BinLayout {
    /** The maximum bin count along an axis, so that a bin index fits in ten bits. */
    static constexpr int MaxBinCount = 1024;

    BinLayout(const std::optional<Matrix3>& box, double cutoff);

    Matrix3d toBins;
    Eigen::Array3i counts = Eigen::Array3i::Constant(MaxBinCount);
};

} // namespace GridBodyPlugin
