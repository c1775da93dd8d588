#pragma once

#include "gridbody/internal/dynamics/RigidModel.h"

namespace GridBodyPlugin {

/**
 * Unwrap the bodies of a Context that are split across its periodic box.
 *
 * @return  the first body that no periodic images of its positions match, if there is one
 */
std::optional<int> unwrapBodies(const RigidModel& model, OpenMM::ContextImpl& context);

} // namespace GridBodyPlugin
