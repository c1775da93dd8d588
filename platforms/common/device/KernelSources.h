#pragma once

#include <map>
#include <string>

namespace GridBodyPlugin {

/** Get the text of every kernel file, by its name without the suffix. The build generates the definition. */
const std::map<std::string, std::string>& getKernelSources();

} // namespace GridBodyPlugin
