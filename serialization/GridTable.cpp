#include "GridTable.h"
#include "gridbody/internal/Errors.h"
#include <climits>

namespace GridBodyPlugin {

namespace {

Matrix3 getMatrix(const SerializationNode& node, const std::string& name) {
    const std::vector<Vec3> rows = getVectors(node, name, 3);
    return {rows[0], rows[1], rows[2]};
}

void setMatrix(SerializationNode& node, const std::string& name, const Matrix3& rows) {
    setArray(node, name, std::vector<Vec3>(rows.begin(), rows.end()));
}

SerializationNode& writeSites(SerializationNode& parent, const std::string& name, const SiteSet& sites) {
    SerializationNode& node = parent.createChildNode(name);
    setArray(node, "positions", sites.getPositions());
    setArray(node, "weights", sites.getWeights());
    return node;
}

SiteSet readSites(const SerializationNode& node) {
    return {getVectors(node, "positions"), getNumbers(node, "weights")};
}

} // namespace

int GridWriter::internGrid(const Grid& grid) {
    const auto [entry, isNew] = indices.emplace(grid, grids.size());
    if (isNew)
        grids.push_back(grid);
    return entry->second;
}

void GridWriter::write(SerializationNode& node, const BodyType& type) {
    node.setDoubleProperty("mass", type.getMass()).setDoubleProperty("temperature", type.getTemperature());
    setMatrix(node, "inertia", type.getInertia());
    setArray(node, "diffusion", std::vector<double>(type.getDiffusion().begin(), type.getDiffusion().end()));
    for (const auto& [key, sites] : type.getSites())
        setText(writeSites(node, "Sites", sites), "key", key);
    if (type.hasFarField()) {
        const FarField& field = type.getFarField();
        SerializationNode& child = writeSites(node, "FarField", field.sources)
                                       .setDoubleProperty("coulombConstant", field.coulombConstant)
                                       .setDoubleProperty("screening", field.screening);
        if (std::isfinite(field.cutoff))
            child.setDoubleProperty("cutoff", field.cutoff);
    }
    if (type.hasSolvent()) {
        const Solvent& solvent = type.getSolvent();
        node.createChildNode("Solvent")
            .setDoubleProperty("ionicStrength", solvent.ionicStrength)
            .setDoubleProperty("temperature", solvent.temperature)
            .setDoubleProperty("dielectric", solvent.dielectric)
            .setDoubleProperty("viscosity", solvent.viscosity)
            .setBoolProperty("hasWaterViscosity", solvent.hasWaterViscosity);
    }
    for (const auto& [role, keyed] :
         {std::pair("Density", &type.getDensities()), std::pair("Potential", &type.getPotentials())})
        for (const auto& [key, grid] : *keyed)
            setText(node.createChildNode(role).setIntProperty("grid", internGrid(grid)), "key", key);
    // These must follow their densities.
    for (const auto& [key, sites] : type.getEffectiveSites())
        setText(writeSites(node, "EffectiveSites", sites), "key", key);
}

void GridWriter::write(SerializationNode& node, const FixedGrid& field) {
    node.setIntProperty("grid", internGrid(field.grid)).setDoubleProperty("scale", field.scale);
    const auto [x, y, z] = field.boundary;
    setArray(node, "boundary",
             std::vector{std::to_underlying(x), std::to_underlying(y), std::to_underlying(z)});
    if (field.cellCenter)
        setArray(node, "cellCenter", std::vector<Vec3>{*field.cellCenter});
}

void GridWriter::finish(SerializationNode& parent) const {
    size_t bytes = 0;
    for (const Grid& grid : grids)
        bytes += computeEncodedSize(grid.getValues());
    if (bytes > INT_MAX)
        throwException(
            "The grids need ", bytes >> 20,
            " MiB as XML, and OpenMM cannot read more than 2047 MiB. Keep the ",
            "grids in files of their own, build the System from those, and save a State or a checkpoint.");
    SerializationNode& list = parent.createChildNode("Grids");
    for (const Grid& grid : grids) {
        SerializationNode& node = list.createChildNode("Grid");
        node.setIntProperty("nx", grid.getShape()[0])
            .setIntProperty("ny", grid.getShape()[1])
            .setIntProperty("nz", grid.getShape()[2])
            .setBoolProperty("hasUnit", grid.hasUnit());
        setArray(node, "origin", std::vector<Vec3>{grid.getOrigin()});
        setMatrix(node, "steps", grid.getSteps());
        setArray(node, "values", grid.getValues());
    }
}

GridReader::GridReader(const SerializationNode& parent) {
    for (const SerializationNode& node : parent.getChildNode("Grids").getChildren())
        grids.emplace_back(
            getNumbers(node, "values"),
            std::array{node.getIntProperty("nx"), node.getIntProperty("ny"), node.getIntProperty("nz")},
            getVectors(node, "origin", 1)[0], getMatrix(node, "steps"), node.getBoolProperty("hasUnit"));
}

const Grid& GridReader::getGrid(const SerializationNode& node) const {
    const int index = node.getIntProperty("grid");
    requireIndex(index, grids.size(), "<", node.getName(), ">: the grid");
    return grids[index];
}

BodyType GridReader::readBodyType(const SerializationNode& node) const {
    Matrix6 diffusion{};
    const std::vector<double> numbers = getNumbers(node, "diffusion", diffusion.size());
    std::ranges::copy(numbers, diffusion.begin());
    BodyType type(node.getDoubleProperty("mass"), getMatrix(node, "inertia"), diffusion,
                  node.getDoubleProperty("temperature"));
    for (const SerializationNode& child : node.getChildren()) {
        if (child.getName() == "Density")
            type.addDensity(getText(child, "key"), getGrid(child));
        else if (child.getName() == "Potential")
            type.addPotential(getText(child, "key"), getGrid(child));
        else if (child.getName() == "Sites")
            type.addSites(getText(child, "key"), readSites(child));
        else if (child.getName() == "EffectiveSites")
            type.addEffectiveSites(getText(child, "key"), readSites(child));
        else if (child.getName() == "FarField")
            type.setFarField({readSites(child), child.getDoubleProperty("coulombConstant"),
                              child.getDoubleProperty("screening"),
                              child.getDoubleProperty("cutoff", INFINITY)});
        else if (child.getName() == "Solvent")
            type.setSolvent({.ionicStrength = child.getDoubleProperty("ionicStrength"),
                             .temperature = child.getDoubleProperty("temperature"),
                             .dielectric = child.getDoubleProperty("dielectric"),
                             .viscosity = child.getDoubleProperty("viscosity"),
                             .hasWaterViscosity = child.getBoolProperty("hasWaterViscosity")});
    }
    return type;
}

FixedGrid GridReader::readFixedGrid(const SerializationNode& node) const {
    FixedGrid field(getGrid(node), Boundary::Zero, node.getDoubleProperty("scale"));
    const std::vector<int> boundary = getIntegers(node, "boundary", 3);
    for (int axis = 0; axis < 3; axis++)
        field.boundary[axis] = static_cast<Boundary>(boundary[axis]);
    if (node.hasProperty("cellCenter"))
        field.cellCenter = getVectors(node, "cellCenter", 1)[0];
    return field;
}

} // namespace GridBodyPlugin
