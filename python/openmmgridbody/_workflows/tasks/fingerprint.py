"""Digests of the content of values and functions, which are the same in every process.

A pickle is unsuitable: it stores functions by name, and depends on object identity and on the hash seed.
"""

import copyreg
import enum
import functools
import hashlib
import importlib
import importlib.util
import io
import os
import sys
import types
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import openmm
from openmm import unit

from ..._core.body_type import BodyType
from .bytecode import findGlobalReferences, findImports, normalizeCode
from .libraries import isLibraryFile

CODE_LABEL = "the code of "

_NUMBER_TYPES = {type(None), bool, int, float, complex}
# Locks, queues, loggers and progress bars are not inputs of a computation.
_INFRASTRUCTURE_PACKAGES = {"_thread", "threading", "_queue", "queue", "concurrent", "logging", "tqdm"}
_INFRASTRUCTURE_MODULES = {"multiprocessing.synchronize", "multiprocessing.queues", "distributed.client"}
_CLASS_CACHES = {"_abc_impl", "_value2member_map_"}
_MAX_PATH_LENGTH = 4096
# These distinguish a class of an extension module from one that is written in Python.
_HEAP_TYPE_FLAG = 1 << 9
_NATIVE_MEMBER_TYPES = (types.GetSetDescriptorType, types.MethodDescriptorType)


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    components: dict[str, str]
    """The digests of named functions and variables, from which an error names the changed ones."""
    paths: frozenset[str]
    """The paths in the value, and the strings that could be paths."""


def computeFingerprint(value: Any, description: str) -> Fingerprint:
    """Hash the content of `value`. `description` names it in the TypeError for unpicklable content."""
    hasher = _Hasher(value)
    try:
        digest = hasher.hashSequence([value]).hex()
    except (TypeError, RecursionError) as error:
        location = f" in {hasher.labels[-1]}" if hasher.labels else ""
        raise TypeError(
            f"runSweep: cannot detect changes to {description}, because an object{location} cannot be "
            f"pickled ({error}). Create that object inside the job."
        ) from None
    components = {
        label: _hashBytes(*sorted(digests)).hex()[:16] for label, digests in hasher.components.items()
    }
    return Fingerprint(digest, components, frozenset(hasher.paths))


def _hashBytes(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _isDunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _getPublicName(moduleName: str | None, name: str) -> str:
    """Return a qualified name without private modules and their submodules, which libraries rename."""
    parts = (moduleName or "").split(".")
    return ".".join([*takewhile(lambda part: not part.startswith("_"), parts), name])


class _Hasher:
    """Reduces each object to simpler ones, and hashes those recursively."""

    def __init__(self, root: Any) -> None:
        self.components: defaultdict[str, set[bytes]] = defaultdict(set)
        self.paths: set[str] = set()
        self.labels: list[str] = []
        # The keys are object ids. Each entry keeps its object alive, so that the id is not reused.
        self._digests: dict[int, tuple[Any, bytes]] = {}
        self._ancestorDepths: dict[int, int] = {}
        while isinstance(root, functools.partial):
            root = root.func
        # The package that defines a job is the user's, even if it is installed like a library.
        package = str(getattr(root, "__module__", "")).partition(".")[0] if callable(root) else ""
        isLibrary = package in {*sys.stdlib_module_names, "openmmgridbody", "openmm", "numpy", "scipy"}
        self._userPackage = None if isLibrary else package

    def _hashValue(self, value: Any) -> bytes:
        if type(value) in _NUMBER_TYPES:
            return _hashBytes(b"number", repr(value).encode())
        if type(value) is str:
            return _hashBytes(b"str", value.encode(errors="surrogatepass"))
        if type(value) is bytes:
            return _hashBytes(b"bytes", value)
        if type(value) is openmm.Vec3 and set(map(type, value)) <= _NUMBER_TYPES:
            return _hashBytes(b"Vec3", repr(tuple(value)).encode())
        key = id(value)
        if key in self._ancestorDepths:
            return _hashBytes(b"cycle %d" % (len(self._ancestorDepths) - self._ancestorDepths[key]))
        if key not in self._digests:
            self._ancestorDepths[key] = len(self._ancestorDepths)
            self._digests[key] = value, self.hashSequence(self._reduceValue(value))
            del self._ancestorDepths[key]
        return self._digests[key][1]

    def hashSequence(self, values: Iterable[Any]) -> bytes:
        digests = []
        for value in values:
            self._collectPath(value)
            digests.append(self._hashValue(value))
        return _hashBytes(b"sequence", *digests)

    def _collectPath(self, value: Any) -> None:
        if type(value) is str and len(value) < _MAX_PATH_LENGTH and ("." in value or os.sep in value):
            self.paths.add(value)

    def _hashUnordered(self, value: Any) -> bytes:
        """Hash an element of a set. In a cyclic graph, cached digests would depend on the iteration order."""
        cacheSize = len(self._digests)
        digest = self.hashSequence([value])
        while len(self._digests) > cacheSize:
            self._digests.popitem()
        return digest

    def _hashComponent(self, label: str, value: Any) -> bytes:
        self.labels.append(label)
        digest = self.hashSequence([value])
        self.labels.pop()
        # Functions and classes report their own components.
        if not isinstance(value, FunctionType | type | ModuleType):
            self.components[label].add(digest)
        return digest

    def _reduceMapping(self, mapping: Mapping[Any, Any]) -> list[Any]:
        items = [(self._hashUnordered(key), value) for key, value in list(mapping.items())]
        return [part for item in sorted(items, key=lambda item: item[0]) for part in item]

    def _reduceValue(self, value: Any) -> Iterable[Any]:
        valueType = type(value)
        if valueType in (list, tuple):
            isNumeric = set(map(type, value)) <= _NUMBER_TYPES
            return valueType.__name__, isNumeric, *([repr(value).encode()] if isNumeric else value)
        if valueType in (dict, MappingProxyType):
            return "dict", *self._reduceMapping(value)
        if isinstance(value, set | frozenset):
            return valueType, getattr(value, "__dict__", None), *sorted(map(self._hashUnordered, value))
        if valueType in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            return "array", isinstance(value, np.generic), *_reduceArray(np.asarray(value))
        if isinstance(value, PurePath):
            self.paths.add(str(value))
            return "path", str(value)
        return self._reduceCode(value) or _reduceSimulationObject(value) or self._reduceObject(value)

    def _reduceCode(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, CodeType):
            return "code", normalizeCode(value)
        if isinstance(value, FunctionType):
            return self._reduceFunction(value)
        if isinstance(value, type):
            return self._reduceClass(value)
        if isinstance(value, ModuleType):
            isUserModule = self._isUserModule(value.__name__, vars(value))
            return "module", self._hashNamespace(vars(value)) if isUserModule else value.__name__
        if isinstance(value, MethodType):
            return "method", value.__func__, self._hashComponent("the method's object", value.__self__)
        if isinstance(value, functools.partial):
            arguments = self._hashComponent("the arguments of a partial", (value.args, value.keywords))
            return "partial", value.func, arguments
        if isinstance(value, staticmethod | classmethod):
            return type(value), value.__func__
        if isinstance(value, property):
            return "property", value.fget, value.fset, value.fdel
        if isinstance(value, functools.cached_property):
            return "property", value.func
        return None

    def _reduceObject(self, value: Any) -> tuple[Any, ...]:
        valueType = type(value)
        moduleName = valueType.__module__
        if moduleName.partition(".")[0] in _INFRASTRUCTURE_PACKAGES or moduleName in _INFRASTRUCTURE_MODULES:
            return ("infrastructure",)
        if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
            return "stream", getattr(value, "name", None) if value.closed or value.readable() else None
        if value is os.environ:
            return ("environment",)
        if isinstance(value, enum.Enum):
            # In some versions of Python, the pickle of a member has its name and not its value.
            label = f"the value of {valueType.__qualname__}.{value.name}"
            return "enum", valueType, value.name, self._hashComponent(label, value.value)
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        if wrapped is not None and not self._isUserClass(valueType):
            return "wrapper", valueType, wrapped
        reducer = copyreg.dispatch_table.get(valueType)
        try:
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception as error:
            raise TypeError(f"{valueType.__qualname__}: {error}") from None
        if isinstance(reduced, str):
            return "global", valueType, _getPublicName(getattr(value, "__module__", None), reduced)
        constructor, arguments, state, elements, items = (*reduced, None, None, None)[:5]
        items = list(items or ())
        if not isinstance(value, OrderedDict):
            items = self._reduceMapping(dict(items))
        return "object", valueType, constructor, arguments, state, list(elements or ()), items

    def _isUserModule(self, name: str, namespace: Mapping[str, Any]) -> bool:
        package = name.partition(".")[0]
        if package in (self._userPackage, "__main__", "__mp_main__"):
            return True
        if path := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
            return package != "openmmgridbody" and not isLibraryFile(path)
        return package not in sys.stdlib_module_names

    def _isUserClass(self, cls: type) -> bool:
        members = [member for name, member in vars(cls).items() if not _isDunder(name)]
        if not cls.__flags__ & _HEAP_TYPE_FLAG or any(isinstance(m, _NATIVE_MEMBER_TYPES) for m in members):
            return False
        module = sys.modules.get(cls.__module__)
        if module is None or cls.__module__ == "builtins":
            return True  # The class comes from exec().
        if module is types and cls.__name__ not in vars(types):
            return True  # The class comes from types.new_class(), as with Python 3.11's make_dataclass().
        return self._isUserModule(cls.__module__, vars(module))

    def _reduceClass(self, cls: type) -> tuple[Any, ...]:
        if not self._isUserClass(cls):
            return "class", _getPublicName(cls.__module__, cls.__qualname__)
        members = {
            name: self._hashComponent(f"the value of {cls.__qualname__}.{name}", member)
            for name, member in sorted(vars(cls).items())
            if name not in _CLASS_CACHES
            and (not _isDunder(name) or isinstance(member, FunctionType | staticmethod | classmethod))
            and not name.startswith("__annotate")
        }
        return "class", cls.__name__, cls.__bases__, members

    def _hashNamespace(self, namespace: Mapping[str, Any]) -> dict[str, bytes]:
        names = sorted(name for name in namespace if name.isidentifier() and not _isDunder(name))
        return {name: self._hashComponent(f"the value of {name}", namespace[name]) for name in names}

    def _reduceFunction(self, function: FunctionType) -> tuple[Any, ...]:
        code, namespace = function.__code__, function.__globals__
        moduleName = namespace.get("__name__") or ""
        if not self._isUserModule(moduleName, namespace):
            # A library's decorator or factory can hold the user's functions and values.
            captured = _readClosure(function) if "<locals>" in code.co_qualname else {}
            if hasattr(function, "__wrapped__"):
                plainTypes = {*_NUMBER_TYPES, str, tuple}
                captured = {name: value for name, value in captured.items() if type(value) in plainTypes}
            wrapped = [getattr(function, name, None) for name in ("__wrapped__", "registry")]
            return "function", _getPublicName(moduleName, code.co_qualname), captured, wrapped
        name = code.co_qualname
        defaults = function.__defaults__, function.__kwdefaults__
        references = findGlobalReferences(code)
        readsAnyGlobal = any(reference[0] in ("globals", "eval", "exec") for reference in references)
        return (
            "function",
            self._hashComponent(CODE_LABEL + name, code),
            self._hashComponent(f"the default arguments of {name}", defaults),
            self._hashNamespace(_readClosure(function)),
            self._hashNamespace(vars(function)),
            self._hashNamespace(namespace) if readsAnyGlobal else None,
            [self._hashReference(namespace, reference) for reference in references],
            [self._hashImport(namespace, *statement) for statement in findImports(code)],
        )

    def _hashReference(self, namespace: Mapping[str, Any], names: tuple[str, ...]) -> bytes | None:
        """Hash the global `names[0]`. For a user's module, hash only the attribute that is read."""
        if names[0] not in namespace or names[0] == "__name__":
            return None
        value = namespace[names[0]]
        isUserModule = isinstance(value, ModuleType) and self._isUserModule(value.__name__, vars(value))
        if isUserModule and names[1:] and names[1] in vars(value):
            return self._hashReference(vars(value), names[1:])
        return self._hashComponent(f"the value of {names[0]}", value)

    def _hashImport(
        self, namespace: Mapping[str, Any], moduleName: str, attributeNames: tuple[str, ...]
    ) -> list[bytes | None]:
        """Hash an import of a user's module. Libraries are skipped, because only workers may have them."""
        try:
            moduleName = importlib.util.resolve_name(moduleName, namespace.get("__package__"))
            package = moduleName.partition(".")[0]
            spec = None if package in sys.modules else importlib.util.find_spec(package)
            if spec is None:
                location = vars(sys.modules[package])
            else:
                origin = spec.origin if spec.has_location else None
                location = {"__file__": origin, "__path__": spec.submodule_search_locations or ()}
            if not self._isUserModule(package, location):
                return []
            importlib.__import__(moduleName, fromlist=attributeNames)
        except (ImportError, KeyError):
            return []
        module = sys.modules[moduleName]
        if attributeNames:
            return [self._hashReference(vars(module), (name,)) for name in attributeNames]
        return [self._hashValue(module)]


def _readClosure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            variables[name] = cell.cell_contents
        except ValueError:
            continue  # The variable is not assigned yet.
    return variables


def _reduceArray(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    if array.dtype.names:
        # The padding between the fields is not initialized.
        return tuple((name, array[name]) for name in array.dtype.names)
    if array.dtype.hasobject:
        return array.shape, array.ravel().tolist()
    return array.shape, array.dtype.str, hashlib.sha256(array.ravel().view(np.uint8).data).digest()


def _reduceSimulationObject(value: Any) -> tuple[Any, ...] | None:
    """Reduce an instance of a class that cannot be pickled, or whose pickle contains caches."""
    if isinstance(value, unit.Unit):
        factors = [(base.name, float(exponent)) for base, exponent in value.iter_all_base_units()]
        return "unit", factors, float(value.get_conversion_factor_to_base_units())
    if isinstance(value, BodyType):
        # A loaded type has instance attributes where the saved one had class defaults.
        names = [name for name in dir(value) if not name.startswith(("_", "frame", "netCharge"))]
        # Absent parts are omitted, so that stored fingerprints hold when the class gains an optional part.
        names = [name for name in names if name not in ("effectiveSites", "farField") or getattr(value, name)]
        attributes = {name: getattr(value, name) for name in names}
        return type(value), {name: item for name, item in attributes.items() if type(item) is not MethodType}
    if isinstance(value, openmm.Platform):
        return "platform", value.getName()
    if isinstance(value, openmm.Context):
        state = value.getState(positions=True, velocities=True, parameters=True)
        return "context", value.getSystem(), value.getIntegrator(), state
    return None
