#pragma once

#include "gridbody/BodyType.h"
#include <filesystem>

namespace GridBodyPlugin {

/** The contents of a body type file, except its atoms and notes. */
struct BodyTypeFile {
    BodyType type;
    /** The name of the type, in UTF-8. */
    std::string name;
    /** The origin of the body frame in the structure or mesh from which the type was built, in nm. */
    Vec3 center;
};

/** Read a file that BodyType.save() wrote in Python. Link to OpenMM::BodyTypeFile to use this function. */
BodyTypeFile readBodyTypeFile(const std::filesystem::path& path);

} // namespace GridBodyPlugin
