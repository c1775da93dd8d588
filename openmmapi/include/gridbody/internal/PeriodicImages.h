#pragma once

#include "gridbody/internal/BodyShape.h"

// Unwrapping of bodies whose particles were wrapped into a periodic box individually.

namespace GridBodyPlugin {

enum class SplitStatus {
    Complete,
    /** The body was split, and its particles have been moved by box vectors. */
    Unwrapped,
    /** The particles are much farther apart than in the body, and no choice of images explains it. */
    Inconsistent
};

/** Move a body's particles to the periodic images that fit its shape. */
SplitStatus unwrapBody(const BodyShape& shape, const std::vector<int>& particles, const Matrix3& box,
                       std::vector<Vec3>& positions);

/** Unwrap particles of unknown arrangement, by cutting each box axis at their widest gap. */
void unwrapAtWidestGap(const std::vector<int>& particles, const Matrix3& box, std::vector<Vec3>& positions);

} // namespace GridBodyPlugin
