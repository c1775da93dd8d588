#include "NumpyArchive.h"
#include "MapBlocks.h"
#include "gridbody/Grid.h"
#include "gridtools/NumberParser.h"

namespace GridBodyPlugin {

namespace {

static_assert(std::endian::native == std::endian::little);
constexpr size_t MaxStringLength = 1 << 24;

/** An open .npy member of version 1.0, positioned at its data. */
class ArrayStream {
public:
    ArrayStream(zip_t* archive, const std::string& name)
        : name(name), file(zip_fopen(archive, (name + ".npy").c_str(), 0), zip_fclose) {
        if (!file)
            throwException("array '", name, "': ", zip_strerror(archive), ".");
        const std::string preamble = readBytes(10);
        if (preamble.size() < 10 || !preamble.starts_with("\x93NUMPY\x01"))
            throwException("array '", name, "' must have version 1 of the .npy format.");
        header = readBytes(static_cast<unsigned char>(preamble[8]) +
                           256 * static_cast<unsigned char>(preamble[9]));
    }

    std::string readBytes(size_t maxSize) {
        std::string bytes(maxSize, '\0');
        const zip_int64_t size = zip_fread(file.get(), bytes.data(), maxSize);
        if (size < 0)
            throwException("array '", name, "': ", zip_file_strerror(file.get()), ".");
        bytes.resize(size);
        return bytes;
    }

    /** Parse the sizes between two delimiters in the header. Their product is at most `maxProduct`. */
    std::vector<int> parseSizes(std::string_view opening, char closing, double maxProduct) const {
        requireInHeader(opening);
        const std::string_view rest = std::string_view(header).substr(header.find(opening) + opening.size());
        size_t stop = 0;
        std::vector<int> sizes;
        double product = 1;
        for (const double size : parseNumbers(rest.substr(0, rest.find(closing)), 0, stop)) {
            product *= std::max(size, 1.0);
            if (size < 0 || size != std::floor(size) || product > maxProduct)
                throwException("array '", name, "' has the invalid size ", size, "; the limit is ",
                               maxProduct, " elements.");
            sizes.push_back(static_cast<int>(size));
        }
        return sizes;
    }

    void requireInHeader(std::string_view text) const {
        if (!header.contains(text))
            throwException("the header of array '", name, "' must contain \"", text, "\".");
    }

    /** libzip verifies the checksum only when a read reaches the end of the member. */
    void requireEnd() {
        if (!readBytes(1).empty())
            throwException("array '", name, "' has more data than its header declares.");
    }

private:
    std::string name;
    std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file;
    std::string header;
};

} // namespace

NumpyArchive::NumpyArchive(const std::filesystem::path& path) : archive(nullptr, zip_discard) {
    int code = 0;
    archive.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    if (!archive) {
        zip_error_t error;
        zip_error_init_with_code(&error, code);
        const std::string message = zip_error_strerror(&error);
        zip_error_fini(&error);
        throwException(message, ".");
    }
}

NumpyArray NumpyArchive::readArray(const std::string& name, size_t dimensionCount) const {
    ArrayStream stream(archive.get(), name);
    stream.requireInHeader("'descr': '<f8'");
    stream.requireInHeader("'fortran_order': False");
    NumpyArray array{.shape = stream.parseSizes("'shape': (", ')', Grid::MaxNodes), .values = {}};
    if (array.shape.size() != dimensionCount)
        throwException("array '", name, "' must have ", dimensionCount, " dimensions, got ",
                       array.shape.size(), ".");
    size_t count = 1;
    for (const int size : array.shape)
        count *= size;
    array.values =
        readBinaryValues<double>("array '" + name + "'", std::bind_front(&ArrayStream::readBytes, &stream),
                                 {}, count, std::endian::little);
    stream.requireEnd();
    return array;
}

std::u32string NumpyArchive::readString(const std::string& name) const {
    ArrayStream stream(archive.get(), name);
    const std::vector<int> lengths = stream.parseSizes("'descr': '<U", '\'', MaxStringLength);
    const std::string bytes = stream.readBytes(lengths.empty() ? 0 : lengths[0] * sizeof(char32_t));
    stream.requireEnd();
    std::u32string text(bytes.size() / sizeof(char32_t), U'\0');
    std::memcpy(text.data(), bytes.data(), text.size() * sizeof(char32_t));
    return text;
}

} // namespace GridBodyPlugin
