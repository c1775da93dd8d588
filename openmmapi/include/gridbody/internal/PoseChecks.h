#pragma once

#include "gridbody/internal/Algebra.h"
#include "gridbody/internal/Errors.h"

namespace GridBodyPlugin {

/** Throw unless each position is finite and has a proper rotation. `owner` starts the message. */
inline void validatePoses(const char* owner, const std::vector<Vec3>& positions,
                          const std::vector<Matrix3>& rotations) {
    if (positions.size() != rotations.size())
        throwException(owner, ": there must be one rotation for each position, got ", rotations.size(),
                       " rotations and ", positions.size(), " positions.");
    for (size_t i = 0; i < positions.size(); i++) {
        const auto& [x, y, z] = rotations[i];
        if (!toEigen(positions[i]).allFinite())
            throwException(owner, ": position ", i, " must be finite, got ", positions[i], ".");
        if (!toEigen(rotations[i]).isUnitary(1e-4) || !(x.cross(y).dot(z) > 0))
            throwException(owner, ": rotation ", i, " must be orthonormal with determinant +1, got rows ", x,
                           ", ", y, " and ", z, ".");
    }
}

} // namespace GridBodyPlugin
