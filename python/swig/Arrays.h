#pragma once

#include "gridbody/GridBodyForce.h"
#include <Python.h>
#include <cstring>
#include <memory>
#include <type_traits>

// Copies between NumPy arrays and C++ values that are contiguous sequences of double or int. Arrays reach
// Python flat; the package gives them their shapes and units. A failure sets a Python exception.

namespace GridBodyPlugin {

using PythonObject = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;

template <class T>
constexpr const char* NumpyType = std::is_integral_v<T> || std::is_enum_v<T> ? "int32" : "float64";
template <class T, size_t N>
constexpr const char* NumpyType<std::array<T, N>> = NumpyType<T>;

inline PyObject* callNumpy(const char* function, PyObject* argument, const char* type) {
    const PythonObject numpy(PyImport_ImportModule("numpy"), Py_DecRef);
    return numpy && argument != nullptr ? PyObject_CallMethod(numpy.get(), function, "Os", argument, type)
                                        : nullptr;
}

template <class T>
PyObject* toPython(const T* values, size_t count) {
    const PythonObject bytes(PyByteArray_FromStringAndSize(reinterpret_cast<const char*>(values),
                                                           static_cast<Py_ssize_t>(count * sizeof(T))),
                             Py_DecRef);
    return callNumpy("frombuffer", bytes.get(), NumpyType<T>);
}

template <class T>
PyObject* toPython(const T& value) {
    return toPython(&value, 1);
}

template <class T>
PyObject* toPython(const std::vector<T>& values) {
    return toPython(values.data(), values.size());
}

template <class T>
PyObject* toPython(const std::optional<T>& value) {
    return value ? toPython(*value) : Py_NewRef(Py_None);
}

template <class T>
bool fromPython(PyObject* object, std::vector<T>& values) {
    const PythonObject array(callNumpy("ascontiguousarray", object, NumpyType<T>), Py_DecRef);
    Py_buffer buffer;
    if (!array || PyObject_GetBuffer(array.get(), &buffer, PyBUF_SIMPLE) != 0)
        return false;
    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&buffer, PyBuffer_Release);
    if (buffer.len % sizeof(T) != 0) {
        PyErr_Format(PyExc_ValueError, "Array size must be a multiple of %zd, got %zd.",
                     static_cast<Py_ssize_t>(sizeof(T)) / buffer.itemsize, buffer.len / buffer.itemsize);
        return false;
    }
    const auto* first = static_cast<const T*>(buffer.buf);
    values.assign(first, first + buffer.len / sizeof(T));
    return true;
}

template <class T>
bool fromPython(PyObject* object, T& value) {
    std::vector<T> values;
    if (!fromPython(object, values))
        return false;
    if (values.size() != 1) {
        PyErr_Format(PyExc_ValueError, "Array must contain one vector or matrix, got %zu.", values.size());
        return false;
    }
    value = values[0];
    return true;
}

template <class T>
bool fromPython(PyObject* object, std::optional<T>& value) {
    return object == Py_None || fromPython(object, value.emplace());
}

} // namespace GridBodyPlugin
