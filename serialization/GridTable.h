#pragma once

#include "Encoding.h"
#include "gridbody/BodyType.h"
#include "gridbody/FixedGrid.h"

namespace GridBodyPlugin {

/** Writes body types and fixed grids. They refer to their grids by index, so that each is stored once. */
class GridWriter {
public:
    void write(SerializationNode& node, const BodyType& type);
    void write(SerializationNode& node, const FixedGrid& field);
    /** Add the <Grids> element, once everything that refers to it has been written. */
    void finish(SerializationNode& parent) const;

private:
    int internGrid(const Grid& grid);

    std::map<Grid, int> indices;
    std::vector<Grid> grids;
};

/** Reads what GridWriter writes. */
class GridReader {
public:
    explicit GridReader(const SerializationNode& parent);
    BodyType readBodyType(const SerializationNode& node) const;
    FixedGrid readFixedGrid(const SerializationNode& node) const;

private:
    const Grid& getGrid(const SerializationNode& node) const;

    std::vector<Grid> grids;
};

} // namespace GridBodyPlugin
