#pragma once

#include "OpenMM.h"
#include "OpenMMGridBody.h"
#include <gtest/gtest.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace GridBodyPlugin {

/** A platform and a precision. */
struct Backend {
    std::string platform;
    /** Empty for the platforms without a Precision property. */
    std::string precision;

    static Backend getReference() { return {"Reference", ""}; }
    bool isDouble() const { return platform == "Reference" || precision == "double"; }
    /** The relative L2 error allowed against an exact answer. */
    double getTolerance() const { return isDouble() ? 1e-8 : 2e-4; }
    std::unique_ptr<OpenMM::Context> createContext(const OpenMM::System& system,
                                                   OpenMM::Integrator& integrator) const;
};

inline void PrintTo(const Backend& backend, std::ostream* stream) {
    *stream << backend.platform << backend.precision;
}

/** Get every precision of every platform that has this plugin's kernels and a device. */
const std::vector<Backend>& getAllBackends();
/** Get all backends except Reference. */
std::vector<Backend> getOptimizedBackends();

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared.
/** Declares a suite whose tests run on every backend. */
#define BACKEND_SUITE(Name)                                                                                  \
    using Name = testing::TestWithParam<Backend>;                                                            \
    INSTANTIATE_TEST_SUITE_P(On, Name, testing::ValuesIn(getAllBackends()), testing::PrintToStringParamName())

/** Declares a suite whose tests compare a backend with Reference, and so do not run on Reference. */
#define COMPARISON_SUITE(Name)                                                                               \
    using Name = testing::TestWithParam<Backend>;                                                            \
    INSTANTIATE_TEST_SUITE_P(On, Name, testing::ValuesIn(getOptimizedBackends()),                            \
                             testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

/** OpenMM never frees a Context whose construction throws. While this exists, LeakSanitizer is disabled. */
struct ScopedLeakCheckDisabler {
#ifdef __SANITIZE_ADDRESS__
    __lsan::ScopedDisabler disabler;
#endif
};

/** Succeeds if `action` throws an OpenMMException whose message holds all of `words`. */
testing::AssertionResult isRejected(const std::function<void()>& action,
                                    const std::vector<std::string>& words);

} // namespace GridBodyPlugin
