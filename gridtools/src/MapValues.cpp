#include "gridtools/MapValues.h"
#include "Lattice.h"
#include "MapBlocks.h"
#include "Text.h"
#include "gridtools/NumberParser.h"
#include <optional>

namespace GridBodyPlugin {

namespace {

constexpr size_t MaxBytesPerValue = 200;

/** Count LF, CRLF and CR. */
size_t countLineEnds(std::string_view text) {
    size_t count = std::ranges::count(text, '\n');
    for (size_t i = text.find('\r'); i != std::string_view::npos; i = text.find('\r', i + 1))
        count += text.substr(i).starts_with("\r\n") ? 0 : 1;
    return count;
}

/** Find the length of a prefix that splits no number, no CRLF and, if it has a line end, no comment. */
size_t findBlockEnd(std::string_view text) {
    size_t last = text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n");
    if (last == std::string_view::npos)
        last = text.find_last_of(" \t");
    return last == std::string_view::npos ? 0 : last + 1;
}

/** Find a token that starts with an integer, a comma and a digit. */
std::optional<size_t> findDecimalComma(std::string_view text) {
    for (size_t comma = text.find(','); comma < text.size() - 1; comma = text.find(',', comma + 1)) {
        size_t start = comma;
        while (start > 0 && isDigit(text[start - 1]))
            start--;
        if (start == comma || !isDigit(text[comma + 1]))
            continue;
        if (start > 0 && (text[start - 1] == '-' || text[start - 1] == '+'))
            start--;
        if (start == 0 || isSeparator(text[start - 1]))
            return start;
    }
    return std::nullopt;
}

std::string describeToken(std::string_view name, std::string_view block, size_t offset, size_t firstLine) {
    std::string token(block.substr(offset, 40));
    token.resize(std::min(token.find_first_of(Whitespace), token.size()));
    std::ranges::replace_if(token, [](unsigned char c) { return c < ' '; }, '?');
    return formatMessage(name, ", line ", firstLine + countLineEnds(block.substr(0, offset)), ": '", token,
                         "'");
}

} // namespace

std::vector<double> readTextValues(std::string_view name, const ByteReader& reader, std::string_view prefix,
                                   size_t offset, const Shape& shape,
                                   const std::vector<std::string>& footerKeywords) {
    const size_t nodeCount = countNodes(validateShape(name, shape));
    if (offset > prefix.size())
        throwException("readTextValues: offset must be at most ", prefix.size(), ", got ", offset, ".");
    std::vector<double> values;
    std::string buffer(prefix.substr(offset));
    size_t line = 1 + countLineEnds(prefix.substr(0, offset));
    size_t byteCount = prefix.size();
    for (bool isLastBlock = false; !isLastBlock && values.size() <= nodeCount;) {
        if (byteCount > prefix.size() + 4 * MapBlockSize + MaxBytesPerValue * values.size())
            throwException(name, ": invalid grid file with only ", values.size(), " values in the first ",
                           byteCount >> 20, " MiB; expected ", nodeCount, ".");
        const std::string bytes = reader(MapBlockSize);
        buffer += bytes;
        byteCount += bytes.size();
        isLastBlock = bytes.empty();
        const std::string_view block(buffer.data(), isLastBlock ? buffer.size() : findBlockEnd(buffer));
        size_t stop = 0;
        const std::vector<double> numbers = parseNumbers(block, 0, stop);
        reserveValues(values, numbers.size(), nodeCount);
        values.insert(values.end(), numbers.begin(), numbers.end());
        if (stop < block.size()) {
            const auto isFooter = [&](const std::string& word) {
                return matchPhrase(block.substr(stop), word) > 0;
            };
            if (std::ranges::none_of(footerKeywords, isFooter))
                throwException(describeToken(name, block, stop, line), " is not a number.");
            isLastBlock = true;
        }
        if (values.size() > nodeCount)
            if (const auto comma = findDecimalComma(block.substr(0, stop)))
                throwException(describeToken(name, block, *comma, line),
                               " has a decimal comma; use decimal points.");
        line += countLineEnds(block);
        buffer.erase(0, block.size());
    }
    if (values.size() != nodeCount)
        throwException(name, ": the file contains ", values.size(), " values",
                       values.size() > nodeCount ? " or more" : "", "; the node counts (", shape[0], ", ",
                       shape[1], ", ", shape[2], ") need ", nodeCount, ".");
    return values;
}

} // namespace GridBodyPlugin
