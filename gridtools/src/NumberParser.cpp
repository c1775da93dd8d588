#include "gridtools/NumberParser.h"
#include "Text.h"
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>

namespace GridBodyPlugin {

namespace {

/** Parse Fortran's 1.5D+02, and 0.15-101, whose E is omitted to make room for a third digit. */
std::optional<double> parseFortranNumber(std::string_view mantissa, std::string_view exponent) {
    const bool hasLetter = exponent.starts_with('D') || exponent.starts_with('d');
    exponent.remove_prefix(hasLetter ? 1 : 0);
    const bool hasSign = exponent.starts_with('+') || exponent.starts_with('-');
    const std::string_view digits = exponent.substr(hasSign ? 1 : 0);
    if (digits.empty() || !std::ranges::all_of(digits, isDigit) || !isDigit(mantissa.back()) ||
        mantissa.find_first_of("eE") != std::string_view::npos ||
        !(hasLetter || (hasSign && digits.size() == 3 && mantissa.contains('.'))))
        return std::nullopt;
    return std::strtod((std::string(mantissa) + "e" + std::string(exponent)).c_str(), nullptr);
}

} // namespace

std::vector<double> parseNumbers(std::string_view text, size_t start, size_t& stop) {
    std::vector<double> numbers;
    const char* end = text.data() + text.size();
    const char* next = text.data() + std::min(start, text.size());
    while (next != end) {
        if (isSeparator(*next))
            next++;
        else if (*next == '#')
            next = std::find_if(next, end, [](char c) { return c == '\n' || c == '\r'; });
        else {
            double value = 0;
            const auto [after, error] = std::from_chars(*next == '+' ? next + 1 : next, end, value);
            if (error == std::errc::invalid_argument)
                break;
            const char* tokenEnd =
                std::find_if(after, end, [](char c) { return isSeparator(c) || c == '#'; });
            if (tokenEnd != after) {
                const std::optional<double> number = parseFortranNumber({next, after}, {after, tokenEnd});
                if (!number)
                    break;
                numbers.push_back(*number);
                next = tokenEnd;
                continue;
            }
            // from_chars does not distinguish underflow from overflow, but strtod does.
            numbers.push_back(error == std::errc() ? value
                                                   : std::strtod(std::string(next, after).c_str(), nullptr));
            next = after;
        }
    }
    stop = next - text.data();
    return numbers;
}

std::string formatNumbers(const std::vector<double>& numbers, int columnCount, int digitCount) {
    std::string text;
    std::array<char, 32> buffer{};
    for (size_t i = 1; i <= numbers.size(); i++) {
        char* const end = buffer.data() + buffer.size();
        text.append(buffer.data(), digitCount <= 0
                                       ? std::to_chars(buffer.data(), end, numbers[i - 1]).ptr
                                       : std::to_chars(buffer.data(), end, numbers[i - 1],
                                                       std::chars_format::general, std::min(digitCount, 17))
                                             .ptr);
        text += i % std::max(columnCount, 1) == 0 || i == numbers.size() ? '\n' : ' ';
    }
    return text;
}

} // namespace GridBodyPlugin
