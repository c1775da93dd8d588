#include "Encoding.h"
#include "gridbody/internal/Errors.h"
#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

static_assert(std::endian::native == std::endian::little,
              "Arrays are stored in native byte order, which must be little-endian");

namespace GridBodyPlugin {

namespace {

constexpr std::string_view Base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::string_view Hex = "0123456789ABCDEF";

template <class T>
void encodeArray(SerializationNode& node, const std::string& name, const char* type,
                 const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    const size_t size = values.size() * sizeof(T);
    std::string encoded = formatMessage(type, ":", values.size(), ":");
    size_t end = encoded.size();
    encoded.resize(end + (size + 2) / 3 * 4, '=');
    for (size_t i = 0; i < size; i += 3, end += 4) {
        const size_t byteCount = std::min<size_t>(3, size - i);
        uint32_t group = 0;
        for (size_t j = 0; j < byteCount; j++)
            group |= static_cast<uint32_t>(bytes[i + j]) << (16 - 8 * j);
        for (size_t j = 0; j <= byteCount; j++)
            encoded[end + j] = Base64[group >> (18 - 6 * j) & 63];
    }
    node.setStringProperty(name, encoded);
}

/** An array property, with its parsed header. */
class StoredArray {
public:
    StoredArray(const SerializationNode& node, const std::string& name, long long expected)
        : description(formatMessage("The array '", name, "' of <", node.getName(), ">")),
          stored(node.getStringProperty(name)) {
        std::istringstream header(stored.substr(0, 32));
        std::getline(header, type, ':');
        if (!(header >> count) || header.get() != ':' || count < 0)
            throwDamaged("the header is invalid");
        start = header.tellg();
        if (expected >= 0 && count != expected)
            throwDamaged(formatMessage("expected ", expected, " elements, got ", count));
    }

    template <class T>
    std::vector<T> decode(const char* expectedType) const {
        if (type != expectedType)
            throwDamaged(formatMessage("expected the type '", expectedType, "', got '", type, "'"));
        const size_t length = stored.size() - start;
        const size_t size = count * sizeof(T);
        if (std::cmp_greater(count, length) || length != (size + 2) / 3 * 4)
            throwDamaged(formatMessage(length, " characters cannot hold ", count, " elements"));
        std::array<uint8_t, 256> digits{};
        digits.fill(64);
        for (size_t i = 0; i < Base64.size(); i++)
            digits[static_cast<uint8_t>(Base64[i])] = static_cast<uint8_t>(i);

        std::vector<T> values(count);
        auto* bytes = reinterpret_cast<uint8_t*>(values.data());
        uint32_t digitUnion = 0;
        for (size_t i = 0, position = start; i < size; i += 3, position += 4) {
            const size_t byteCount = std::min<size_t>(3, size - i);
            uint32_t group = 0;
            for (size_t j = 0; j <= byteCount; j++) {
                const uint32_t digit = digits[static_cast<uint8_t>(stored[position + j])];
                digitUnion |= digit;
                group |= digit << (18 - 6 * j);
            }
            for (size_t j = 0; j < byteCount; j++)
                bytes[i + j] = static_cast<uint8_t>(group >> (16 - 8 * j));
        }
        if (digitUnion >= 64)
            throwDamaged("the data is not base64");
        return values;
    }

    [[noreturn]] void throwDamaged(const std::string& cause) const {
        throwException(description, " is damaged: ", cause, ".");
    }

    std::string type;

private:
    std::string description, stored;
    long long count = 0;
    size_t start = 0;
};

bool fitsSinglePrecision(const std::vector<double>& values) {
    return std::ranges::all_of(values, [](double v) { return static_cast<float>(v) == v; });
}

} // namespace

void setText(SerializationNode& node, const std::string& name, const std::string& value) {
    std::string encoded;
    for (const char c : value) {
        const auto byte = static_cast<uint8_t>(c);
        if (byte < ' ' || byte > '~' || std::string_view("%&<>\"'").contains(c))
            encoded += {'%', Hex[byte >> 4], Hex[byte & 15]};
        else
            encoded += c;
    }
    node.setStringProperty(name, encoded);
}

std::string getText(const SerializationNode& node, const std::string& name) {
    const std::string encoded = node.getStringProperty(name);
    std::string value;
    for (size_t i = 0; i < encoded.size(); i++) {
        const bool isEscape = encoded[i] == '%' && i + 2 < encoded.size() && Hex.contains(encoded[i + 1]) &&
                              Hex.contains(encoded[i + 2]);
        value += isEscape ? static_cast<char>(Hex.find(encoded[i + 1]) << 4 | Hex.find(encoded[i + 2]))
                          : encoded[i];
        i += isEscape ? 2 : 0;
    }
    return value;
}

size_t computeEncodedSize(const std::vector<double>& values) {
    return values.size() * (fitsSinglePrecision(values) ? 4 : 8) * 4 / 3;
}

void setArray(SerializationNode& node, const std::string& name, const std::vector<double>& values) {
    if (fitsSinglePrecision(values))
        encodeArray(node, name, "f4", std::vector<float>(values.begin(), values.end()));
    else
        encodeArray(node, name, "f8", values);
}

void setArray(SerializationNode& node, const std::string& name, const std::vector<int>& values) {
    encodeArray(node, name, "i4", values);
}

void setArray(SerializationNode& node, const std::string& name, const std::vector<Vec3>& values) {
    std::vector<double> numbers;
    for (const Vec3& v : values)
        numbers.insert(numbers.end(), {v[0], v[1], v[2]});
    setArray(node, name, numbers);
}

std::vector<double> getNumbers(const SerializationNode& node, const std::string& name, long long count) {
    const StoredArray array(node, name, count);
    if (array.type != "f4")
        return array.decode<double>("f8");
    const std::vector<float> values = array.decode<float>("f4");
    return {values.begin(), values.end()};
}

std::vector<int> getIntegers(const SerializationNode& node, const std::string& name, long long count) {
    return StoredArray(node, name, count).decode<int>("i4");
}

std::vector<Vec3> getVectors(const SerializationNode& node, const std::string& name, long long count) {
    const std::vector<double> numbers = getNumbers(node, name, count < 0 ? -1 : 3 * count);
    if (numbers.size() % 3 != 0)
        StoredArray(node, name, -1)
            .throwDamaged(formatMessage("the length must be a multiple of 3, got ", numbers.size()));
    std::vector<Vec3> vectors;
    for (size_t i = 0; i < numbers.size(); i += 3)
        vectors.emplace_back(numbers[i], numbers[i + 1], numbers[i + 2]);
    return vectors;
}

void writeVersionAndEndMarker(SerializationNode& node, int version) {
    node.setIntProperty("version", version);
    node.createChildNode("End");
}

void validateVersionAndEndMarker(const SerializationNode& node, const std::string& typeName,
                                 int latestVersion) {
    const int version = node.getIntProperty("version", 1);
    if (version < 1 || version > latestVersion)
        throwException(typeName, ": the document has version ", version,
                       "; this release reads versions up to ", latestVersion, ". Upgrade OpenMM-GridBody.");
    if (node.getChildren().empty() || node.getChildren().back().getName() != "End")
        throwException(typeName, ": the document is truncated; its last element must be <End/>.");
}

} // namespace GridBodyPlugin
