#pragma once

#include "gridbody/Matrix.h"
#include "openmm/serialization/SerializationNode.h"
#include <string>
#include <vector>

// How values are stored in the properties of a node. docs/file-formats.md is the specification.

namespace GridBodyPlugin {

using OpenMM::SerializationNode;

/** Store percent-encoded text, because OpenMM's escaping does not round-trip every string. */
void setText(SerializationNode& node, const std::string& name, const std::string& value);
std::string getText(const SerializationNode& node, const std::string& name);

/**
 * Store an array as "type:count:base64". Numbers take four bytes if that is lossless, and otherwise eight.
 */
void setArray(SerializationNode& node, const std::string& name, const std::vector<double>& values);
void setArray(SerializationNode& node, const std::string& name, const std::vector<int>& values);
void setArray(SerializationNode& node, const std::string& name, const std::vector<Vec3>& values);

/** Compute the number of characters that setArray() would write. */
size_t computeEncodedSize(const std::vector<double>& values);

/** Read an array. `count` is the required number of elements, or -1 for any. */
std::vector<double> getNumbers(const SerializationNode& node, const std::string& name, long long count = -1);
std::vector<int> getIntegers(const SerializationNode& node, const std::string& name, long long count = -1);
std::vector<Vec3> getVectors(const SerializationNode& node, const std::string& name, long long count = -1);

/**
 * Add the version, and an <End/> child that reveals truncation. Call this after adding all other children.
 */
void writeVersionAndEndMarker(SerializationNode& node, int version);
/** Throw unless a node is complete and has a version from 1 to `latestVersion`. */
void validateVersionAndEndMarker(const SerializationNode& node, const std::string& typeName,
                                 int latestVersion);

} // namespace GridBodyPlugin
