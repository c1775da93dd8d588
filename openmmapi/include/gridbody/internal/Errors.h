#pragma once

#include "openmm/OpenMMException.h"
#include <cmath>
#include <sstream>
#include <string>
#include <utility>

namespace GridBodyPlugin {

template <class... Parts>
std::string formatMessage(const Parts&... parts) {
    std::ostringstream stream;
    (stream << ... << parts);
    return stream.str();
}

/**
 * Throw an exception with the concatenated parts. By convention they name the object, the value and the
 * rule.
 */
template <class... Parts>
[[noreturn]] void throwException(const Parts&... parts) {
    throw OpenMM::OpenMMException(formatMessage(parts...));
}

inline void requireFinite(const std::string& what, double value) {
    if (!std::isfinite(value))
        throwException(what, " is ", value, ", but must be finite.");
}

inline void requirePositive(const std::string& what, double value) {
    if (!std::isfinite(value) || value <= 0)
        throwException(what, " is ", value, ", but must be positive and finite.");
}

inline void requireNonNegative(const std::string& what, double value) {
    if (!std::isfinite(value) || value < 0)
        throwException(what, " is ", value, ", but must be finite and not negative.");
}

/** Throw unless 0 <= index < count. `what` names the index, and is formatted only on failure. */
template <class... Parts>
void requireIndex(int index, size_t count, const Parts&... what) {
    if (index < 0 || std::cmp_greater_equal(index, count))
        throwException(what..., " index is ", index, ", but must be at least 0 and less than ", count, ".");
}

/**
 * The largest force (kJ/mol/nm), torque or energy (kJ/mol) on one body or particle. OpenMM's fixed-point
 * sums wrap silently at about twice this; every platform stops here, for consistency.
 */
constexpr double ForceLimit = 1e9;

/** @param what  "Body" or "Particle" */
inline std::string describeOverflow(const char* what, int index) {
    return formatMessage(
        what, " ", index, ": its position, force, torque or energy is not finite, or one of the last ",
        "three exceeds ", ForceLimit, " in OpenMM's units. Check for overlaps, an uncapped potential ",
        "or an excessive step size.");
}

} // namespace GridBodyPlugin
