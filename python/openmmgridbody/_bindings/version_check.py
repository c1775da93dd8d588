"""Loads the extension if it is compatible with the installed OpenMM. An incompatible one could crash."""

import importlib
import sys

import openmm

_REINSTALL_COMMAND = "pip install --force-reinstall --no-deps --no-cache-dir --no-build-isolation"


def _requireMatchingOpenMM() -> None:
    try:
        buildInfo = importlib.import_module(".._built_for", __package__)
    except ModuleNotFoundError:
        raise ImportError(
            "OpenMM-GridBody has not been built; run 'make build' or 'pip install .' in its source directory."
        ) from None
    remedy = f"Install openmm=={buildInfo.OPENMM}, or rebuild this package with '{_REINSTALL_COMMAND} SOURCE'"
    if openmm.__version__.split(".")[:2] != buildInfo.OPENMM.split(".")[:2]:
        raise ImportError(
            f"OpenMM-GridBody was built for OpenMM {buildInfo.OPENMM}, and {openmm.__version__} is "
            f"installed. {remedy}."
        )
    # SWIG modules can pass objects to each other only if they register under the same name.
    runtimes = [
        name.removeprefix("swig_runtime_data") for name in sys.modules if name.startswith("swig_runtime_data")
    ]
    if buildInfo.SWIG_RUNTIME not in runtimes:
        raise ImportError(
            f"OpenMM-GridBody was built with version {buildInfo.SWIG_RUNTIME} of SWIG's runtime, and this "
            f"OpenMM has version {' or '.join(runtimes)}. {remedy}, using the SWIG that built OpenMM."
        )
    try:
        importlib.import_module(".._native", __package__)
    except ImportError as error:
        raise ImportError(
            f"OpenMM-GridBody does not fit this OpenMM or Python ({error}). {remedy}."
        ) from None


_requireMatchingOpenMM()
