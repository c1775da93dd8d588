#pragma once

#include "Records.h"
#include "gridbody/internal/BodyShape.h"

namespace GridBodyPlugin {

/**
 * Which particles make up each body, and their shapes: `Bodies` in fit.cc.
 *
 * Every table in this plugin is indexed as the System is. When OpenMM reorders particles, only the slots
 * change, so any two bodies may exchange slots whatever their parameters are.
 */
class DeviceBodies {
public:
    struct Entry {
        int shape;
        const std::vector<int>* particles;
    };

    void upload(const Device& device, const std::vector<const BodyShape*>& shapes,
                const std::vector<Entry>& entries);
    void updateSlots(const Device& device, const std::vector<int>& particleSlots);

    /** Get the number of threads that share a body. */
    int getTeamSize() const { return teamSize; }
    /** Get the macros that fit.cc requires. */
    Defines getDefines() const;
    void bindTables(DeviceKernel& kernel);
    void launch(DeviceKernel& kernel) const;

private:
    int bodyCount = 0;
    int teamSize = 1;
    bool onlyFourParticles = true;
    std::vector<int> particles;
    OpenMM::ComputeArray bodyArray, slotArray, offsetArray, shapeArray;
};

} // namespace GridBodyPlugin
