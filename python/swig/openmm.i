// The classes of OpenMM's bindings that this module uses. SWIG matches them by name at run time.

namespace OpenMM {
class Context {};
class CustomNonbondedForce {};
class Force {};
class Integrator {};
class Platform {};
class System {};
class Vec3;
}
