#pragma once

#include "Device.h"

namespace GridBodyPlugin {

/** The memory layout of a kernel type in the precision of a device, read from the kernels' declarations. */
struct RecordLayout {
    struct Scalar {
        int offset, size;
        bool isInteger;
    };

    RecordLayout(const Device& device, const std::string& type);

    std::vector<Scalar> scalars;
    int size = 0, alignment = 1;
};

/**
 * Builds an array of one kernel type, scalar by scalar, and checks each against the declaration.
 * So that CUDA and OpenCL agree on the layout, structs with real4 fields hold their int4 fields in pairs.
 */
class Records {
public:
    Records(const Device& device, const std::string& type)
        : device(device), type(type), layout(device, type) {}

    Records& addNumber(double value);
    Records& addInteger(int value);
    Records& addVector(const Vector3d& xyz, double w = 0) {
        return addNumber(xyz[0]).addNumber(xyz[1]).addNumber(xyz[2]).addNumber(w);
    }
    Records& addInt4(int x, int y = 0, int z = 0, int w = 0) {
        return addInteger(x).addInteger(y).addInteger(z).addInteger(w);
    }
    Records& addAffine(const Matrix3d& matrix, const Vector3d& translation = Vector3d::Zero());

    /** Throws if the last record is incomplete. */
    void upload(OpenMM::ComputeArray& array, const char* name) const;

private:
    template <class Value>
    Records& addScalar(Value value);

    const Device& device;
    std::string type;
    RecordLayout layout;
    /** The next scalar of the layout. */
    size_t position = 0;
    std::vector<std::byte> bytes;
};

/** Upload the default value of a host struct that mirrors a kernel type of the same size. */
template <class Mirror>
void uploadDefault(const Device& device, OpenMM::ComputeArray& array, const char* type) {
    if (!array.isInitialized() && RecordLayout(device, type).size != sizeof(Mirror))
        throwException("The host's ", type, " has ", sizeof(Mirror), " bytes, unlike the kernels'.");
    device.upload(array, std::vector<Mirror>(1), type);
}

/**
 * Pack (row, value) pairs, sorted by row, into one array: the values of row r are at the indices from
 * table[r] up to table[r + 1].
 */
std::vector<int> packRows(int rowCount, const std::vector<std::pair<int, int>>& entries);

} // namespace GridBodyPlugin
