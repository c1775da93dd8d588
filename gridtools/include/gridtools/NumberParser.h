#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace GridBodyPlugin {

/**
 * Parse numbers that are separated by whitespace or commas, up to the first token that is not a number.
 * Comments from # to the end of the line are skipped, and Fortran's exponents are accepted.
 *
 * @param start  the offset at which parsing starts
 * @param stop   receives the offset of that token, or the length of `text`
 */
std::vector<double> parseNumbers(std::string_view text, size_t start, size_t& stop);

/**
 * Format numbers in rows of `columnCount`. The last row may be shorter.
 *
 * @param digitCount  the number of significant digits, or 0 for the shortest exact representation
 */
std::string formatNumbers(const std::vector<double>& numbers, int columnCount, int digitCount);

} // namespace GridBodyPlugin
