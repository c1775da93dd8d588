// The C++ API, in OpenMM's units and with flat arrays. The package's own classes add units and shapes.

%module(package="openmmgridbody") _native

%import(module="openmm") "openmm.i"
%include <std_string.i>

%{
#include "Arrays.h"
#include "Helpers.h"
#include "gridtools/Deposition.h"
#include "gridtools/DistanceField.h"
#include "gridtools/NumberParser.h"
#include "gridtools/OpenDx.h"
#include "gridtools/PoissonBoltzmann.h"
#include "gridtools/RadialSum.h"
#include <sstream>
using namespace GridBodyPlugin;

// Unwinds C++ frames after a call into Python has set an exception.
struct PendingPythonError {};

// The default of `type` is OpenMMException.
static void raiseCurrentException(PyObject* type = nullptr) {
    try {
        throw;
    } catch (const PendingPythonError&) {
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        const PythonObject defaultType(PyObject_GetAttrString(PyImport_AddModule("openmm"), "OpenMMException"), Py_DecRef);
        // PyErr_Format replaces invalid UTF-8, which a message can quote from a file.
        PyErr_Format(type ? type : defaultType.get(), "%s", error.what());
    }
}

static std::string readPythonStream(PyObject* stream, size_t maxSize) {
    const PythonObject bytes(PyObject_CallMethod(stream, "read", "n", static_cast<Py_ssize_t>(maxSize)), Py_DecRef);
    char* data = nullptr;
    Py_ssize_t size = 0;
    if (!bytes || PyBytes_AsStringAndSize(bytes.get(), &data, &size) != 0)
        throw PendingPythonError();
    return std::string(data, size);
}

struct ReleasedGil {
    ~ReleasedGil() { PyEval_RestoreThread(state); }
    PyThreadState* state = PyEval_SaveThread();
};

// Calls into Python while the GIL is released. The interpreter then also raises a pending KeyboardInterrupt.
static void callSampleCountCallback(PyObject* callback, long long sampleCount, long long expectedSampleCount) {
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject* result = PyObject_CallFunction(callback, "LL", sampleCount, expectedSampleCount);
    Py_DecRef(result);
    PyGILState_Release(state);
    if (!result)
        throw PendingPythonError();
}
%}

%exception {
    try { $action } catch (...) { raiseCurrentException(); SWIG_fail; }
}
%define RELEASE_GIL(function)
%exception function {
    try { ReleasedGil released; $action } catch (...) { raiseCurrentException(); SWIG_fail; }
}
%enddef
RELEASE_GIL(GridBodyPlugin::RigidIntegrator::step)
RELEASE_GIL(GridBodyPlugin::PoseEvaluator::PoseEvaluator)
RELEASE_GIL(GridBodyPlugin::PoseEvaluator::evaluate)
RELEASE_GIL(GridBodyPlugin::FarField::computePotential)
RELEASE_GIL(GridBodyPlugin::computePairEnergies)
RELEASE_GIL(GridBodyPlugin::computeVirialCoefficient)
RELEASE_GIL(GridBodyPlugin::AssociationSampler::AssociationSampler)
RELEASE_GIL(GridBodyPlugin::AssociationSampler::advance)
RELEASE_GIL(GridBodyPlugin::getBodyState)
RELEASE_GIL(GridBodyPlugin::spreadAmounts)
RELEASE_GIL(GridBodyPlugin::sumRadialFunction)
RELEASE_GIL(GridBodyPlugin::computeDistanceToSpheres)
RELEASE_GIL(GridBodyPlugin::PoissonBoltzmannSolution::PoissonBoltzmannSolution)
RELEASE_GIL(GridBodyPlugin::PoissonBoltzmannSolution::sample)
RELEASE_GIL(GridBodyPlugin::PoissonBoltzmannSolution::resample)
%define RAISE_VALUE_ERROR(function)
%exception function {
    try { $action } catch (...) { raiseCurrentException(PyExc_ValueError); SWIG_fail; }
}
%enddef
RAISE_VALUE_ERROR(GridBodyPlugin::parseOpenDx)
RAISE_VALUE_ERROR(GridBodyPlugin::readTextValues)

%define AS_ARRAY(Type...)
%naturalvar Type;
%typemap(in) const Type& (Type value) { if (!fromPython($input, value)) SWIG_fail; $1 = &value; }
%typemap(in) Type (Type value) { if (!fromPython($input, value)) SWIG_fail; $1 = std::move(value); }
%typemap(out) const Type& { $result = toPython(*$1); if (!$result) SWIG_fail; }
%typemap(out) Type { $result = toPython(static_cast<const Type&>($1)); if (!$result) SWIG_fail; }
%typecheck(SWIG_TYPECHECK_DOUBLE_ARRAY) const Type& { $1 = 1; }
%enddef
%naturalvar;
namespace std {
template <class T, int N> class array {};
template <class T> class optional {};
template <class T> class vector {};
}
AS_ARRAY(OpenMM::Vec3)
AS_ARRAY(GridBodyPlugin::Matrix3)
AS_ARRAY(GridBodyPlugin::Matrix6)
AS_ARRAY(std::array<int, 3>)
AS_ARRAY(std::array<GridBodyPlugin::Boundary, 3>)
AS_ARRAY(std::optional<OpenMM::Vec3>)
AS_ARRAY(std::vector<int>)
AS_ARRAY(std::vector<double>)
AS_ARRAY(std::vector<OpenMM::Vec3>)
AS_ARRAY(std::vector<GridBodyPlugin::Matrix3>)

// SWIG's own conversion rejects NumPy's integers.
%typemap(in) int {
    const PythonObject index(PyNumber_Index($input), Py_DecRef);
    if (!index) SWIG_fail;
    if (!SWIG_IsOK(SWIG_AsVal_int(index.get(), &$1)))
        SWIG_exception_fail(SWIG_OverflowError, "$symname: $1_name must fit in 32 bits");
}
%typemap(out) std::pair<int, int> {
    const std::pair<int, int>& pair = $1;
    $result = Py_BuildValue("ii", pair.first, pair.second);
}
%typemap(out) std::vector<std::string> {
    $result = PyList_New(0);
    for (const std::string& key : static_cast<const std::vector<std::string>&>($1))
        PyList_Append($result, PythonObject(SWIG_From_std_string(key), Py_DecRef).get());
}
%typemap(out) std::map<std::string, double> {
    $result = PyDict_New();
    for (const auto& [key, value] : static_cast<const std::map<std::string, double>&>($1))
        PyDict_SetItem($result, PythonObject(SWIG_From_std_string(key), Py_DecRef).get(),
                       PythonObject(PyFloat_FromDouble(value), Py_DecRef).get());
}
%typemap(in) std::string_view {
    if (!PyBytes_Check($input)) SWIG_exception_fail(SWIG_TypeError, "$symname: $1_name must be bytes");
    $1 = std::string_view(PyBytes_AS_STRING($input), PyBytes_GET_SIZE($input));
}
%typemap(in) const GridBodyPlugin::ByteReader& (GridBodyPlugin::ByteReader reader) {
    reader = std::bind_front(readPythonStream, $input);
    $1 = &reader;
}
// The caller keeps the callable alive.
%typemap(in) GridBodyPlugin::SampleCountCallback { $1 = std::bind_front(callSampleCountCallback, $input); }
%typemap(in) const std::map<std::string, std::string>& (std::map<std::string, std::string> entries) {
    if (!PyDict_Check($input)) SWIG_exception_fail(SWIG_TypeError, "$symname: $1_name must be a dict");
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next($input, &position, &key, &value);) {
        if (!PyUnicode_Check(key) || !PyUnicode_Check(value)) {
            PyErr_Format(PyExc_TypeError, "$1_name must map strings to strings, got %R: %R.", key, value);
            SWIG_fail;
        }
        const char* keyText = PyUnicode_AsUTF8(key);
        const char* valueText = keyText ? PyUnicode_AsUTF8(value) : nullptr;
        if (!valueText) SWIG_fail;
        entries[keyText] = valueText;
    }
    $1 = &entries;
}
%typemap(in, numinputs=0) size_t& stop (size_t value) { $1 = &value; }
%typemap(argout) size_t& stop { $result = Py_BuildValue("Nn", $result, static_cast<Py_ssize_t>(*$1)); }

// A reference into a force would dangle once the force changes, so Python gets copies.
%typemap(out) const GridBodyPlugin::Grid&, const GridBodyPlugin::BodyType&, const GridBodyPlugin::Body&,
              const GridBodyPlugin::FixedPotential&, const GridBodyPlugin::ParticleSet&,
              const GridBodyPlugin::ParticleDiffusion&, const GridBodyPlugin::ParticleFriction&,
              const GridBodyPlugin::FarField&, const GridBodyPlugin::Solvent&, const GridBodyPlugin::FixedGrid&, const GridBodyPlugin::DiffusionGrid& {
    $result = SWIG_NewPointerObj(new $*1_ltype(*$1), $descriptor, SWIG_POINTER_OWN);
}

%feature("compactdefaultargs");
%ignore GridBodyPlugin::diagonalMatrix;
%ignore GridBodyPlugin::Grid::operator<;
%ignore GridBodyPlugin::Grid::getValues;
%ignore GridBodyPlugin::BodyType::getDensities;
%ignore GridBodyPlugin::BodyType::getPotentials;
%rename(addFrameBody) GridBodyPlugin::GridBodyForce::addBody(int, const std::vector<int>&);
%ignore GridBodyPlugin::FixedPotential::FixedPotential(std::string, Grid, double);
%ignore GridBodyPlugin::ParticleSet::parameters;
%ignore GridBodyPlugin::BodyType::getSites;
%ignore GridBodyPlugin::BodyType::getEffectiveSites;
%ignore GridBodyPlugin::SiteSet::operator<;
%ignore GridBodyPlugin::SiteSet::SiteSet(const Grid&);
%ignore GridBodyPlugin::RigidIntegrator::getBodyControls;
%ignore GridBodyPlugin::Dynamics;
%ignore GridBodyPlugin::StepSettings;
%ignore GridBodyPlugin::makeRigid;
%ignore GridBodyPlugin::computeAssociationRate;
%ignore GridBodyPlugin::AssociationSampler::saveCheckpoint;
%ignore GridBodyPlugin::AssociationSampler::loadCheckpoint;
%ignore GridBodyPlugin::readOpenDx;
%feature("notabstract");

%include "gridbody/Matrix.h"
%include "gridbody/Grid.h"
%include "gridbody/FixedGrid.h"
%include "gridbody/SiteSet.h"
%include "gridbody/FarField.h"
%include "gridbody/Solvent.h"
%include "gridbody/BodyType.h"
%include "gridbody/GridBodyForce.h"
%include "gridbody/MakeRigid.h"
%include "gridbody/PoseEvaluator.h"
%include "gridbody/Virial.h"
%include "gridbody/ReactionCriterion.h"
%include "gridbody/AssociationRate.h"
%include "gridbody/Replicas.h"
%include "gridbody/StepSettings.h"
%include "gridbody/RigidIntegrator.h"
%include "gridbody/RigidThermalIntegrator.h"
%include "gridbody/BodyState.h"
%include "Helpers.h"
%include "gridtools/Deposition.h"
%include "gridtools/DistanceField.h"
%include "gridtools/MapValues.h"
%include "gridtools/NumberParser.h"
%include "gridtools/OpenDx.h"
%include "gridtools/PoissonBoltzmann.h"
%include "gridtools/RadialSum.h"

%extend GridBodyPlugin::AssociationSampler {
    PyObject* createCheckpoint() const {
        std::ostringstream stream;
        $self->saveCheckpoint(stream);
        return PyBytes_FromStringAndSize(stream.view().data(), std::ssize(stream.view()));
    }
    void restoreCheckpoint(std::string_view data) {
        std::istringstream stream{std::string(data)};
        $self->loadCheckpoint(stream);
    }
}

%define DOWNCAST(Derived, Base)
%template(as ## Derived) GridBodyPlugin::downcast<GridBodyPlugin::Derived, OpenMM::Base>;
%enddef
DOWNCAST(GridBodyForce, Force)
DOWNCAST(RigidBrownianIntegrator, Integrator)
DOWNCAST(RigidLangevinIntegrator, Integrator)
DOWNCAST(RigidVerletIntegrator, Integrator)
