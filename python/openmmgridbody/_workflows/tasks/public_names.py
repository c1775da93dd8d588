"""Keeps stored sweeps independent of the private modules that define the classes of this package."""

import pickle
import re
import sys
from typing import Any

_PACKAGE = __name__.partition(".")[0]
# SWIG's classes have the same names as the public classes that wrap them.
_SWIG_MODULE = f"{_PACKAGE}._native"
_PRIVATE_PATH_PATTERN = re.compile(rf"\b{_PACKAGE}\._[\w.]+\.(?=\w)")


def removePrivateModules(text: str) -> str:
    """Shorten each qualified name in `text`, such as that in a default repr, to PACKAGE.NAME."""
    return _PRIVATE_PATH_PATTERN.sub(f"{_PACKAGE}.", text)


def _isPythonModuleOfPackage(moduleName: str) -> bool:
    return moduleName.partition(".")[0] == _PACKAGE and moduleName != _SWIG_MODULE


class ResultUnpickler(pickle.Unpickler):
    """Resolves a class of this package by its name, whichever module defined it when it was pickled."""

    def find_class(self, module: str, name: str) -> Any:
        if _isPythonModuleOfPackage(module):
            if name.partition(".")[0] in sys.modules[_PACKAGE].__all__:
                return super().find_class(_PACKAGE, name)
            # A public object can contain instances of private classes, as the Topology of a Model does.
            definingModules = [
                moduleName
                for moduleName, candidate in list(sys.modules.items())
                if _isPythonModuleOfPackage(moduleName)
                and getattr(vars(candidate).get(name), "__module__", None) == moduleName
            ]
            if len(definingModules) == 1:
                return super().find_class(definingModules[0], name)
        return super().find_class(module, name)
