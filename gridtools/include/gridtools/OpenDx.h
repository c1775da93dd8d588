#pragma once

#include "gridbody/Grid.h"
#include "gridtools/MapValues.h"
#include <filesystem>
#include <optional>

namespace GridBodyPlugin {

/** The contents of an OpenDX file, in the file's own units. The members are defined as in Grid. */
struct OpenDxMap {
    std::vector<double> values;
    std::array<int, 3> shape{};
    Vec3 origin;
    Matrix3 steps;
};

/**
 * Parse one scalar field on a regular grid, with text or binary values.
 *
 * @param name  the name of the file in error messages
 */
OpenDxMap parseOpenDx(std::string_view name, const ByteReader& reader);

/**
 * Read an uncompressed OpenDX file, and convert its lengths from angstroms to nm.
 *
 * @param valueUnit  the unit of the file's values in OpenMM's units, such as 4.184 for kcal/mol. Without it
 *                   the values are not converted, and the grid is rejected as a potential.
 */
Grid readOpenDx(const std::filesystem::path& path, std::optional<double> valueUnit = std::nullopt);

} // namespace GridBodyPlugin
