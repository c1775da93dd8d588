// docs/file-formats.md specifies the format.

#include "gridtools/BodyTypeFile.h"
#include "NumpyArchive.h"
#include "gridbody/internal/Errors.h"
#include <nlohmann/json.hpp>

namespace GridBodyPlugin {

namespace {

using Json = nlohmann::json;

constexpr const char* FormatName = "OpenMM-GridBody body type";
constexpr int LatestVersion = 3;

Vec3 parseVector(const Json& json) {
    const auto [x, y, z] = json.get<std::array<double, 3>>();
    return {x, y, z};
}

Matrix3 parseMatrix3(const Json& json) {
    return {parseVector(json.at(0)), parseVector(json.at(1)), parseVector(json.at(2))};
}

Matrix6 parseMatrix6(const Json& json) {
    Matrix6 matrix{};
    for (size_t i = 0; i < matrix.size(); i++)
        matrix[i] = json.at(i / 6).at(i % 6).get<double>();
    return matrix;
}

Solvent parseSolvent(const Json& json) {
    return {.ionicStrength = json.at("ionicStrength").get<double>(),
            .temperature = json.at("temperature").get<double>(),
            .dielectric = json.at("dielectric").get<double>(),
            .viscosity = json.at("viscosity").get<double>(),
            .hasWaterViscosity = json.at("hasWaterViscosity").get<bool>()};
}

void addGrids(BodyType& type, const Json& entries, const NumpyArchive& archive) {
    for (size_t i = 0; i < entries.size(); i++) {
        const Json& entry = entries.at(i);
        auto [shape, values] = archive.readArray(formatMessage("grid", i), 3);
        const Grid grid(std::move(values), {shape[0], shape[1], shape[2]}, parseVector(entry.at("origin")),
                        parseMatrix3(entry.at("steps")), entry.at("hasUnit").get<bool>());
        const auto key = entry.at("key").get<std::string>();
        const auto role = entry.at("role").get<std::string>();
        if (role == "density")
            type.addDensity(key, grid);
        else if (role == "potential")
            type.addPotential(key, grid);
        else
            throwException("the role of grid ", i, " must be density or potential, got '", role, "'.");
    }
}

SiteSet readSites(const NumpyArchive& archive, const std::string& positionsName,
                  const std::string& weightsName) {
    const auto [shape, coordinates] = archive.readArray(positionsName, 2);
    if (shape[1] != 3)
        throwException("array '", positionsName, "' must have 3 columns, got ", shape[1], ".");
    std::vector<Vec3> positions;
    for (size_t first = 0; first < coordinates.size(); first += 3)
        positions.emplace_back(coordinates[first], coordinates[first + 1], coordinates[first + 2]);
    return {std::move(positions), archive.readArray(weightsName, 1).values};
}

void addSiteSets(BodyType& type, const Json& entries, const NumpyArchive& archive) {
    for (size_t i = 0; i < entries.size(); i++) {
        const auto key = entries.at(i).at("key").get<std::string>();
        const SiteSet sites =
            readSites(archive, formatMessage("sitePositions", i), formatMessage("siteWeights", i));
        if (entries.at(i).value("isEffective", false))
            type.addEffectiveSites(key, sites);
        else
            type.addSites(key, sites);
    }
}

FarField readFarField(const Json& json, const NumpyArchive& archive) {
    return {readSites(archive, "farFieldPositions", "farFieldCharges"),
            json.at("coulombConstant").get<double>(), json.at("screening").get<double>(),
            json.value("cutoff", double{INFINITY})};
}

BodyTypeFile readArchive(const NumpyArchive& archive) {
    const Json header = Json::parse(archive.readString("header"));
    if (const auto format = header.at("format").get<std::string>(); format != FormatName)
        throwException("the format must be '", FormatName, "', got '", format, "'.");
    if (const auto version = header.at("version").get<double>(); version > LatestVersion)
        throwException("the file has version ", version, "; this release reads versions up to ",
                       LatestVersion, ". Upgrade OpenMM-GridBody.");
    BodyType type(header.at("mass").get<double>(), parseMatrix3(header.at("inertia")),
                  parseMatrix6(header.at("diffusion")), header.at("temperature").get<double>());
    if (header.contains("solvent"))
        type.setSolvent(parseSolvent(header.at("solvent")));
    addGrids(type, header.at("grids"), archive);
    if (header.contains("sites"))
        addSiteSets(type, header.at("sites"), archive);
    if (header.contains("farField"))
        type.setFarField(readFarField(header.at("farField"), archive));
    return {.type = std::move(type),
            .name = header.at("name").get<std::string>(),
            .center = parseVector(header.at("center"))};
}

} // namespace

BodyTypeFile readBodyTypeFile(const std::filesystem::path& path) {
    try {
        return readArchive(NumpyArchive(path));
    } catch (const Json::exception& error) {
        throwException(path.string(), ": invalid header of a body type file: ", error.what());
    } catch (const OpenMM::OpenMMException& error) {
        throwException(path.string(), ": cannot read the body type: ", error.what());
    }
}

} // namespace GridBodyPlugin
