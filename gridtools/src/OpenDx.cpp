#include "gridtools/OpenDx.h"
#include "Lattice.h"
#include "MapBlocks.h"
#include "Text.h"
#include "gridtools/NumberParser.h"
#include <fstream>
#include <iomanip>

namespace GridBodyPlugin {

namespace {

constexpr size_t MaxHeaderSize = 1 << 20;
constexpr size_t MaxDeclarationLength = 256;
constexpr double AngstromsPerNanometer = 10;

/** Return the text that follows each occurrence of a phrase in lowercase text. */
std::vector<std::string_view> findPhrases(std::string_view text, std::string_view phrase) {
    const std::string_view firstWord = phrase.substr(0, phrase.find(' '));
    std::vector<std::string_view> suffixes;
    for (size_t i = text.find(firstWord); i != std::string_view::npos; i = text.find(firstWord, i + 1))
        if (i == 0 || !isWordCharacter(text[i - 1]))
            if (const size_t length = matchPhrase(text.substr(i), phrase); length > 0)
                suffixes.push_back(text.substr(i + length));
    return suffixes;
}

bool containsPhrase(std::string_view text, std::string_view phrase) {
    return !findPhrases(text, phrase).empty();
}

/** Return the header in lowercase. Comments become spaces, so its length is the offset of the values. */
std::string extractHeader(std::string_view name, std::string_view prefix) {
    std::string text(prefix);
    bool isComment = false;
    for (char& c : text) {
        isComment = c == '#' || (isComment && c != '\r' && c != '\n');
        c = isComment ? ' ' : toLowercase(c);
    }
    const std::vector<std::string_view> suffixes = findPhrases(text, "data follows");
    size_t length = suffixes.empty() ? std::string::npos : text.size() - suffixes[0].size();
    // Some programs omit "data" from the declaration of the array.
    for (const std::string_view suffix : findPhrases(std::string_view(text).substr(0, length), "array")) {
        const std::string_view start = suffix.substr(0, MaxDeclarationLength);
        if (const auto ends = findPhrases(start.substr(0, start.find_first_of("\r\n")), "follows");
            !ends.empty())
            return text.substr(0, ends[0].data() - text.data());
    }
    if (length != std::string::npos)
        return text.substr(0, length);
    if (prefix.substr(0, 4096).contains('\0'))
        throwException(name,
                       ": the file is binary or UTF-16; the header must be plain text (ASCII or UTF-8).");
    throwException(name, ": 'data follows' is missing; the file is truncated or is not an OpenDX file.");
}

void requireScalarData(std::string_view name, std::string_view header) {
    for (const std::string_view suffix : findPhrases(header, "rank")) {
        const std::string_view rank = skipWhitespace(suffix);
        if (!rank.empty() && isDigit(rank[0]) && rank[0] != '0' &&
            matchPhrase(rank.substr(1), " shape 1") == 0)
            throwException(name, ": the data are not scalar; the rank must be 0, got ", rank[0], ".");
    }
}

/** Parse the numbers after each occurrence of a keyword that has any. */
std::vector<std::vector<double>> parseRows(std::string_view header, std::string_view keyword) {
    std::vector<std::vector<double>> rows;
    for (const std::string_view suffix : findPhrases(header, keyword)) {
        const std::string_view text = skipWhitespace(suffix);
        size_t stop = 0;
        if (text.size() < suffix.size() && text.substr(0, 1).find_first_of("+-.0123456789") == 0)
            rows.push_back(parseNumbers(text, 0, stop));
    }
    return rows;
}

std::vector<std::vector<double>> parseTriples(std::string_view name, std::string_view header,
                                              std::string_view keyword, size_t count) {
    auto rows = parseRows(header, keyword);
    if (rows.size() != count || !std::ranges::all_of(rows, [](const auto& row) { return row.size() == 3; }))
        throwException(name, ": the header needs ", count, " '", keyword, "' with three numbers each.");
    return rows;
}

Vec3 makeVector(const std::vector<double>& row) {
    return {row[0], row[1], row[2]};
}

bool hasBinaryValues(std::string_view header) {
    for (const char* encoding : {"binary", "ieee"})
        for (const char* byteOrder : {"", " lsb", " msb"})
            for (const char* ending : {" follows", " data follows"})
                if (containsPhrase(header, std::string(encoding) + byteOrder + ending))
                    return true;
    return false;
}

/** @param rest  the bytes after the header that were already read */
std::vector<double> readBinaryArray(std::string_view name, const ByteReader& reader, std::string_view header,
                                    std::string_view rest, size_t count) {
    const auto hasType = [&](const std::string& type) {
        return containsPhrase(header, "type " + type) || containsPhrase(header, "type \"" + type);
    };
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
    rest.remove_prefix(rest.starts_with('\r') ? 1 : 0);
    if (!rest.starts_with('\n') || !(hasType("float") || hasType("double")))
        throwException(name, ": binary data must have the type float or double, and start on a new line.");
    const std::endian byteOrder = containsPhrase(header, "msb") ? std::endian::big : std::endian::little;
    return hasType("float") ? readBinaryValues<float>(name, reader, rest.substr(1), count, byteOrder)
                            : readBinaryValues<double>(name, reader, rest.substr(1), count, byteOrder);
}

} // namespace

OpenDxMap parseOpenDx(std::string_view name, const ByteReader& reader) {
    const std::string prefix = reader(MaxHeaderSize);
    const std::string header = extractHeader(name, prefix);
    requireScalarData(name, header);
    OpenDxMap map;
    map.shape = validateShape(name, parseTriples(name, header, "gridpositions counts", 1)[0]);
    const size_t nodeCount = countNodes(map.shape);
    if (const auto items = parseRows(header, "items");
        !items.empty() && !items[0].empty() && items[0][0] != static_cast<double>(nodeCount))
        throwException(name, ": the header declares ", std::setprecision(17), items[0][0],
                       " items; its node counts need ", nodeCount, ".");
    map.origin = makeVector(parseTriples(name, header, "origin", 1)[0]);
    std::ranges::transform(parseTriples(name, header, "delta", 3), map.steps.begin(), makeVector);
    map.values =
        hasBinaryValues(header)
            ? readBinaryArray(name, reader, header, std::string_view(prefix).substr(header.size()), nodeCount)
            : readTextValues(name, reader, prefix, header.size(), map.shape,
                             {"attribute", "object", "component", "end"});
    return map;
}

Grid readOpenDx(const std::filesystem::path& path, std::optional<double> valueUnit) {
    if (valueUnit)
        requirePositive("readOpenDx: valueUnit", *valueUnit);
    std::ifstream stream(path, std::ios::binary);
    OpenDxMap map = parseOpenDx(path.string(), [&](size_t maxSize) {
        std::string bytes(maxSize, '\0');
        stream.read(bytes.data(), static_cast<std::streamsize>(maxSize));
        if (!stream.is_open() || stream.bad())
            throwException(path.string(), ": the file cannot be opened or read.");
        bytes.resize(stream.gcount());
        return bytes;
    });
    for (double& value : map.values)
        value *= valueUnit.value_or(1);
    // Vec3's own division multiplies by the reciprocal, which would round differently from Python's reader.
    for (int axis = 0; axis < 3; axis++) {
        map.origin[axis] /= AngstromsPerNanometer;
        for (Vec3& step : map.steps)
            step[axis] /= AngstromsPerNanometer;
    }
    try {
        return {std::move(map.values), map.shape, map.origin, map.steps, valueUnit.has_value()};
    } catch (const OpenMM::OpenMMException& error) {
        throwException(path.string(), ": ", error.what());
    }
}

} // namespace GridBodyPlugin
