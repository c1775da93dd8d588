#pragma once

#include <map>
#include <string>
#include <vector>

// Reads the struct and kernel declarations in kernel source, so that they are the only definition of each
// layout and argument list.
//
// Kernels take structs of scalars and buffers. OpenCL C cannot receive a buffer inside a struct, so
// flattenKernels() expands each struct parameter into its fields, and rebuilds the struct at the top of the
// kernel, where the compiler keeps it in registers.

namespace GridBodyPlugin {

/** One struct field or kernel parameter. */
struct Declaration {
    /** For a pointer, the qualified type that it points to. */
    std::string type;
    std::string name;
    bool isPointer = false;
    /** The expression in brackets, or an empty string. */
    std::string arrayLength{};
};

using StructTable = std::map<std::string, std::vector<Declaration>>;

/** Find each `typedef struct { ... } Name;`. */
StructTable parseStructs(const std::string& source);

/** The parameters of a kernel after flattening. */
struct KernelSignature {
    /** The parameters that one name stands for: a struct type at any depth, or a plain parameter's name. */
    struct Group {
        std::string name;
        int first, count;
    };

    std::vector<Declaration> parameters;
    std::vector<Group> groups;
};

struct FlattenedSource {
    std::string source;
    std::map<std::string, KernelSignature> kernels;
};

/** Expand the struct parameters of every KERNEL. All buffers are declared RESTRICT. */
FlattenedSource flattenKernels(const std::string& source);

} // namespace GridBodyPlugin
