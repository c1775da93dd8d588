#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The values of map files. They are read in blocks, so memory use depends on the size of the file and not on
// the size that its header declares.

namespace GridBodyPlugin {

/** Returns the next `maxSize` bytes of a file, or fewer at its end. It may decompress them. */
using ByteReader = std::function<std::string(size_t maxSize)>;

/**
 * Read one number per node from text, up to the end of the file or a footer.
 *
 * @param name            the name of the file in error messages
 * @param prefix          the start of the file, which was already read
 * @param offset          the offset of the first value in `prefix`
 * @param footerKeywords  the lowercase words that may end the values, in either case
 */
std::vector<double> readTextValues(std::string_view name, const ByteReader& reader, std::string_view prefix,
                                   size_t offset, const std::array<int, 3>& shape,
                                   const std::vector<std::string>& footerKeywords = {});

} // namespace GridBodyPlugin
