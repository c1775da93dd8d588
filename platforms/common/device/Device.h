#pragma once

#include "DeviceKernel.h"
#include "KernelConstants.h"
#include "gridbody/internal/Algebra.h"
#include "gridbody/internal/Errors.h"
#include "openmm/common/ComputeContext.h"
#include <functional>
#include <tuple>
#include <utility>

namespace GridBodyPlugin {

using Compiler = std::function<OpenMM::ComputeProgram(const std::string& source, const Defines& defines)>;

/** Binds the tables that several kernels share. */
using KernelBinder = std::function<void(DeviceKernel&)>;

/** A Common Compute context, and the way its back end compiles kernels. */
class Device {
public:
    Device(OpenMM::ComputeContext& context, Compiler compiler);

    /**
     * Compile the named files of kernels/ as one program, or return it if that has been done.
     *
     * @param insertions  code that replaces the given words in the source
     */
    const DeviceProgram& compile(const std::vector<std::string>& files, Defines defines,
                                 const Defines& insertions = {});

    /** Throw if an array is too large for OpenMM. */
    static void requireWithinLimit(size_t bytes, const char* name);
    /** Give an array this size, or one element for none. Its contents are undefined. */
    void allocate(OpenMM::ComputeArray& array, size_t size, int elementSize, const char* name) const;
    void allocateZeros(OpenMM::ComputeArray& array, size_t size, int elementSize, const char* name) const;

    template <class T>
    void upload(OpenMM::ComputeArray& array, const std::vector<T>& values, const char* name) const {
        allocate(array, values.size(), sizeof(T), name);
        if (!values.empty())
            array.upload(values.data());
    }

    /** The size of the kernels' `real` and `mixed`, in bytes. */
    int getRealSize() const { return cc.getUseDoublePrecision() ? 8 : 4; }
    int getMixedSize() const { return cc.getUseDoublePrecision() || cc.getUseMixedPrecision() ? 8 : 4; }

    /** Get the position corrections, or a placeholder unless the precision is mixed. */
    OpenMM::ArrayInterface& getPositionCorrections() const {
        return cc.getUseMixedPrecision() ? cc.getPosqCorrection() : cc.getPosq();
    }

    /** OpenMM moves particles among the slots of its arrays. This returns true once after each such change.
     */
    bool takeReordering() { return std::exchange(*reordered, false); }
    std::vector<int> findSlots() const;

    /** Bind ForceBuffer to the forces of the Context. */
    void bindForceBuffer(DeviceKernel& kernel) const {
        kernel.bind("ForceBuffer", cc.getPaddedNumAtoms(), cc.getLongForceBuffer());
    }

    OpenMM::ComputeContext& cc;

private:
    Compiler compiler;
    std::map<std::tuple<std::vector<std::string>, Defines, Defines>, DeviceProgram> programs;
    /** Shared with a listener, which the context owns and which may outlive this. */
    std::shared_ptr<bool> reordered = std::make_shared<bool>(true);
};

template <class Container>
int getIntSize(const Container& container) {
    return static_cast<int>(container.size());
}

} // namespace GridBodyPlugin
