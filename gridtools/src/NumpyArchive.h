#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>
#include <zip.h>

namespace GridBodyPlugin {

struct NumpyArray {
    std::vector<int> shape;
    std::vector<double> values;
};

/** A NumPy .npz file, which is a ZIP archive of .npy arrays. */
class NumpyArchive {
public:
    explicit NumpyArchive(const std::filesystem::path& path);

    /** Read a C-ordered array of little-endian float64 with `dimensionCount` dimensions. */
    NumpyArray readArray(const std::string& name, size_t dimensionCount) const;
    /** Read an array that consists of one Unicode string. */
    std::u32string readString(const std::string& name) const;

private:
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive;
};

} // namespace GridBodyPlugin
