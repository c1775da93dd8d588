#pragma once

#include "gridbody/internal/force/SystemQueries.h"
#include "openmm/reference/ReferencePlatform.h"

namespace GridBodyPlugin {

/** Get the Reference platform's data. The CPU platform derives from Reference and has the same data. */
inline OpenMM::ReferencePlatform::PlatformData& getReferenceData(OpenMM::ContextImpl& context) {
    return *static_cast<OpenMM::ReferencePlatform::PlatformData*>(context.getPlatformData());
}

} // namespace GridBodyPlugin
