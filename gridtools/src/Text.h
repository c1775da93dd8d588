#pragma once

#include <algorithm>
#include <string>
#include <string_view>

// Operations on ASCII text that, unlike those of <cctype>, do not depend on the locale.

namespace GridBodyPlugin {

constexpr std::string_view Whitespace = " \t\n\v\f\r";

inline bool isDigit(char c) {
    return c >= '0' && c <= '9';
}

inline bool isSeparator(char c) {
    return c == ' ' || c == ',' || (c >= '\t' && c <= '\r');
}

inline char toLowercase(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline bool isWordCharacter(char c) {
    return isDigit(c) || c == '_' || (toLowercase(c) >= 'a' && toLowercase(c) <= 'z');
}

inline std::string_view skipWhitespace(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(Whitespace), text.size()));
}

/**
 * Test whether `text` starts with a lowercase phrase, in either case and up to a word boundary. A space in
 * the phrase matches any whitespace. Returns the length of the match, or 0.
 */
inline size_t matchPhrase(std::string_view text, std::string_view phrase) {
    std::string_view rest = text;
    for (const char expected : phrase) {
        if (rest.empty() ||
            (expected == ' ' ? !Whitespace.contains(rest[0]) : toLowercase(rest[0]) != expected))
            return 0;
        rest = expected == ' ' ? skipWhitespace(rest) : rest.substr(1);
    }
    return rest.empty() || !isWordCharacter(rest[0]) ? text.size() - rest.size() : 0;
}

} // namespace GridBodyPlugin
