#include "Records.h"
#include "KernelSources.h"
#include <cstring>
#include <numeric>
#include <ranges>

namespace GridBodyPlugin {

namespace {

const StructTable& getKernelStructs() {
    static const StructTable structs = [] {
        StructTable all;
        for (const std::string& source : std::views::values(getKernelSources()))
            all.merge(parseStructs(source));
        return all;
    }();
    return structs;
}

int parseArrayLength(const std::string& expression) {
    const Defines& constants = getKernelConstants();
    return expression.empty()
               ? 1
               : std::stoi(constants.contains(expression) ? constants.at(expression) : expression);
}

int roundUp(int value, int multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

} // namespace

RecordLayout::RecordLayout(const Device& device, const std::string& type) {
    if (const auto found = getKernelStructs().find(type); found != getKernelStructs().end()) {
        for (const Declaration& field : found->second) {
            const RecordLayout element(device, field.type);
            size = roundUp(size, element.alignment);
            alignment = std::max(alignment, element.alignment);
            for (int i = parseArrayLength(field.arrayLength); i > 0; i--, size += element.size)
                for (const Scalar& scalar : element.scalars)
                    scalars.push_back({size + scalar.offset, scalar.size, scalar.isInteger});
        }
        size = roundUp(size, alignment);
        return;
    }
    const std::map<std::string, std::pair<int, bool>> scalarTypes{{"real", {device.getRealSize(), false}},
                                                                  {"mixed", {device.getMixedSize(), false}},
                                                                  {"float", {4, false}},
                                                                  {"int", {4, true}},
                                                                  {"unsigned int", {4, true}},
                                                                  {"mm_long", {8, true}},
                                                                  {"mm_ulong", {8, true}}};
    const int width = type.ends_with('4') || type.ends_with('2') ? type.back() - '0' : 1;
    const auto [scalarSize, isInteger] = scalarTypes.at(type.substr(0, type.size() - (width > 1 ? 1 : 0)));
    for (int i = 0; i < width; i++)
        scalars.push_back({i * scalarSize, scalarSize, isInteger});
    size = alignment = width * scalarSize;
}

template <class Value>
Records& Records::addScalar(Value value) {
    const RecordLayout::Scalar& scalar = layout.scalars[position];
    if (scalar.isInteger != std::is_integral_v<Value> || scalar.size != sizeof(value))
        throwException("Scalar ", position, " of the kernel type ", type,
                       " has another type than its value.");
    if (position == 0)
        bytes.resize(bytes.size() + layout.size);
    std::memcpy(&bytes[bytes.size() - layout.size + scalar.offset], &value, sizeof(value));
    position = position + 1 < layout.scalars.size() ? position + 1 : 0;
    return *this;
}

Records& Records::addNumber(double value) {
    return layout.scalars[position].size == sizeof(float) ? addScalar(static_cast<float>(value))
                                                          : addScalar(value);
}

Records& Records::addInteger(int value) {
    return addScalar(value);
}

Records& Records::addAffine(const Matrix3d& matrix, const Vector3d& translation) {
    for (int row = 0; row < 3; row++)
        addVector(matrix.row(row), translation[row]);
    return *this;
}

void Records::upload(OpenMM::ComputeArray& array, const char* name) const {
    if (position != 0)
        throwException("The last ", type, " of the ", name, " has ", position, " of ", layout.scalars.size(),
                       " scalars.");
    device.allocate(array, bytes.size() / layout.size, layout.size, name);
    if (!bytes.empty())
        array.upload(bytes.data());
}

std::vector<int> packRows(int rowCount, const std::vector<std::pair<int, int>>& entries) {
    std::vector<int> table(rowCount + 1);
    table[0] = rowCount + 1;
    for (const auto& [row, value] : entries) {
        table[row + 1]++;
        table.push_back(value);
    }
    std::partial_sum(table.begin(), table.begin() + rowCount + 1, table.begin());
    return table;
}

} // namespace GridBodyPlugin
