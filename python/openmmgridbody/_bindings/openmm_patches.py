"""Makes OpenMM return instances of this package's classes.

OpenMM's bindings know only their own classes, so they return a plain Force or Integrator. This module
wraps each function that can return one. Pickling and copying call the same functions.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import openmm

from .. import _native

# Each function returns its argument as one of the extension's classes, or None if it is of another class.
_CASTS: dict[type, list[Callable[[Any], Any]]] = {
    openmm.Force: [_native.asGridBodyForce],
    openmm.Integrator: [
        _native.asRigidBrownianIntegrator,
        _native.asRigidLangevinIntegrator,
        _native.asRigidVerletIntegrator,
    ],
}
_GETTERS = [
    (openmm.System, "getForce"),
    (openmm.CustomCVForce, "getCollectiveVariable"),
    (openmm.ATMForce, "getForce"),
    (openmm.CompoundIntegrator, "getIntegrator"),
]
_FACTORIES = ["_deserializeForce", "_deserializeIntegrator", "_cloneForce", "_cloneIntegrator"]

# A container owns what its getters return, so it must outlive them. An attribute would be deep-copied.
_CONTAINERS: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def _downcast(base: Any, publicClasses: Sequence[type], container: object = None) -> Any:
    for cast in _CASTS.get(type(base), []):
        native = cast(base)
        if native is not None:
            native.thisown, base.thisown = base.thisown, False
            native.__class__ = next(public for public in publicClasses if issubclass(public, type(native)))
            if container is not None:
                _CONTAINERS[native] = container
            return native
    return base


def _wrapGetter(getter: Callable[..., Any], publicClasses: Sequence[type]) -> Callable[..., Any]:
    @functools.wraps(getter)
    def callAndDowncast(self: object, *arguments: Any, **keywords: Any) -> Any:
        return _downcast(getter(self, *arguments, **keywords), publicClasses, self)

    return callAndDowncast


def _wrapFactory(factory: Callable[[Any], Any], publicClasses: Sequence[type]) -> Callable[[Any], Any]:
    return functools.wraps(factory)(lambda source: _downcast(factory(source), publicClasses))


def _getTemperatureMethod(compound: openmm.CompoundIntegrator) -> Any:
    """Return the current integrator's method. StateDataReporter uses it if the attribute exists."""
    return compound.getIntegrator(compound.getCurrentIntegrator()).computeSystemTemperature


def installPatches(publicClasses: Sequence[type]) -> None:
    """Make OpenMM return each force or integrator of the extension as its subclass in `publicClasses`."""
    openmm.CompoundIntegrator.computeSystemTemperature = property(_getTemperatureMethod)
    serializer = openmm.XmlSerializer
    for owner, name in _GETTERS:
        setattr(owner, name, _wrapGetter(getattr(owner, name), publicClasses))
    for name in _FACTORIES:
        setattr(serializer, name, staticmethod(_wrapFactory(getattr(serializer, name), publicClasses)))
