#pragma once

#include "KernelDeclarations.h"
#include "openmm/common/ComputeProgram.h"
#include <string_view>
#include <utility>

namespace GridBodyPlugin {

/** A kernel whose arguments are bound struct by struct, and checked against its declaration. */
class DeviceKernel {
public:
    DeviceKernel() = default;
    DeviceKernel(OpenMM::ComputeKernel kernel, KernelSignature signature);

    explicit operator bool() const { return kernel != nullptr; }

    /**
     * Bind the fields of a struct type, in order, or one plain parameter. Does nothing if the kernel has no
     * such parameter. Buffers are bound by reference, so they may be resized later.
     */
    template <class... Arguments>
    DeviceKernel& bind(std::string_view name, Arguments&&... arguments) {
        int index = findGroup(name, sizeof...(arguments));
        if (index >= 0)
            (setArgument(index++, std::forward<Arguments>(arguments)), ...);
        return *this;
    }

    /** Launch at least `threadCount` threads. Throws if a parameter is unbound. */
    void launch(int threadCount, int blockSize = -1);

private:
    template <class Argument>
    void setArgument(int index, Argument&& argument) {
        using Type = std::remove_cvref_t<Argument>;
        markBound(index, std::is_base_of_v<OpenMM::ArrayInterface, Type> ? 0 : sizeof(Type));
        if constexpr (std::is_base_of_v<OpenMM::ArrayInterface, Type>)
            kernel->setArg(index, static_cast<OpenMM::ArrayInterface&>(argument));
        else
            kernel->setArg(index, argument);
    }
    int findGroup(std::string_view name, int argumentCount) const;
    /** @param size  of a scalar in bytes, or 0 for a buffer */
    void markBound(int index, size_t size);

    OpenMM::ComputeKernel kernel;
    KernelSignature signature;
    std::vector<bool> isBound;
    size_t unboundCount = 0;
};

struct DeviceProgram {
    DeviceKernel createKernel(const std::string& name) const {
        return {program->createKernel(name), signatures.at(name)};
    }

    OpenMM::ComputeProgram program;
    std::map<std::string, KernelSignature> signatures;
};

} // namespace GridBodyPlugin
