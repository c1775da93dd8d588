"""Loads the kernels for each platform, reports why any is unavailable, and selects the default."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import openmm

from .. import _native
from .devices import listDevices, selectGpu

Created = TypeVar("Created")

DEFAULT_PLATFORM_VARIABLE = "OPENMM_DEFAULT_PLATFORM"
# The platforms are ordered from slowest to fastest.
_PLATFORMS = ("Reference", "CPU", "OpenCL", "CUDA")
_GPU_PLATFORMS = ("CUDA", "OpenCL")
_BUILD_REQUIREMENTS = {"OpenCL": "the OpenCL headers", "CUDA": "the CUDA toolkit and OpenMM's CUDA platform"}
_loadErrors: dict[str, str] = {}


def _getInstalledPlatforms() -> dict[str, openmm.Platform]:
    platforms = map(openmm.Platform.getPlatform, range(openmm.Platform.getNumPlatforms()))
    return {platform.getName(): platform for platform in platforms}


def loadPlugins() -> None:
    """Load the kernel library of each platform that OpenMM has, and record each failure."""
    directory = Path(_native.__file__).parent / "lib" / "plugins"
    for name in _PLATFORMS:
        library = directory / f"libOpenMMGridBody{name}.so"
        if not library.exists():
            _loadErrors[name] = (
                f"the package was built without this platform, which requires {_BUILD_REQUIREMENTS[name]}"
                if name in _BUILD_REQUIREMENTS
                else f"{library} is missing"
            )
        elif name in _getInstalledPlatforms():
            try:
                openmm.Platform.loadPluginLibrary(str(library))
            except openmm.OpenMMException as error:
                _loadErrors[name] = str(error)


def _getPlatformError(name: str) -> str | None:
    platform = _getInstalledPlatforms().get(name)
    if platform is None:
        errors = [e for e in openmm.Platform.getPluginLoadFailures() if f"libOpenMM{name}." in e]
        cause = errors[0] if errors else "the platform is not installed or has no device"
        return f"OpenMM did not load this platform: {cause}"
    if platform.supportsKernels(["CalcGridBodyForce"]):
        return None if listDevices(platform) else "no device was found"
    if name == "OpenCL" and name not in _loadErrors:
        return "there is no OpenCL driver, or only a PoCL older than version 4"
    return _loadErrors.get(name, "this plugin has no kernels for the platform")


def _listPlatformNames() -> list[str]:
    return list(dict.fromkeys([*_PLATFORMS, *_getInstalledPlatforms()]))


def getPlatformStatus() -> dict[str, str | None]:
    """Map each platform's name to None if it can run this plugin, or else to the reason why it cannot."""
    return {name: _getPlatformError(name) for name in _listPlatformNames()}


def findPlatform(platform: openmm.Platform | str | None = None) -> openmm.Platform:
    """Return a platform, or the default for None. Raise an error with the cause if it is unusable."""
    if platform is None:
        return selectPlatform().platform
    name = platform if isinstance(platform, str) else platform.getName()
    if name not in _listPlatformNames():
        raise ValueError(f"platform is {name!r}; it must be one of {', '.join(_listPlatformNames())}.")
    if (errorMessage := _getPlatformError(name)) is not None:
        raise openmm.OpenMMException(f"The {name} platform cannot be used: {errorMessage}")
    return _getInstalledPlatforms()[name]


def findGpuPlatforms() -> list[openmm.Platform]:
    """Return the available platforms that can run on a GPU, fastest first."""
    return [findPlatform(name) for name in _GPU_PLATFORMS if _getPlatformError(name) is None]


class PlatformSelection(NamedTuple):
    """A platform and the properties with which to create a Context on it."""

    platform: openmm.Platform
    properties: dict[str, str]


def selectPlatform(
    platform: openmm.Platform | str | None = None,
    properties: Mapping[str, str] | None = None,
    *,
    excludedNames: Collection[str] = (),
) -> PlatformSelection:
    """Select `platform`, else OPENMM_DEFAULT_PLATFORM, else the fastest that works with `properties`.

    OpenMM's own ranking would put OpenCL on a CPU device above the CPU platform, which is faster.
    """
    properties = dict(properties or {})
    if platform is not None:
        return PlatformSelection(findPlatform(platform), properties)
    if defaultName := os.environ.get(DEFAULT_PLATFORM_VARIABLE):
        try:
            return PlatformSelection(findPlatform(defaultName), properties)
        except (ValueError, openmm.OpenMMException) as error:
            raise type(error)(f"{DEFAULT_PLATFORM_VARIABLE} is {defaultName!r}. {error}") from None
    errorMessages = []
    for name in reversed(_PLATFORMS):
        try:
            if name not in excludedNames:
                return _configurePlatform(name, properties)
        except openmm.OpenMMException as error:
            errorMessages.append(f"{name}: {error}")
    raise ValueError(f"No platform works with the properties {properties}. {'; '.join(errorMessages)}.")


def _configurePlatform(name: str, properties: dict[str, str]) -> PlatformSelection:
    if (errorMessage := _getPlatformError(name)) is not None:
        raise openmm.OpenMMException(errorMessage)
    platform = _getInstalledPlatforms()[name]
    if unknownNames := sorted(properties.keys() - set(platform.getPropertyNames())):
        raise openmm.OpenMMException(f"unknown property {', '.join(unknownNames)}")
    return PlatformSelection(
        platform, selectGpu(platform, properties) if name in _GPU_PLATFORMS else properties
    )


def createOnPlatform(
    create: Callable[[openmm.Platform, dict[str, str]], Created],
    platform: openmm.Platform | str | None,
    properties: Mapping[str, str] | None,
) -> Created:
    """Call `create`, which creates a Context, with the result of selectPlatform().

    As in OpenMM, an automatic selection skips a platform that lacks a kernel for one of the System's forces.
    """
    isAutomatic = platform is None and not os.environ.get(DEFAULT_PLATFORM_VARIABLE)
    excludedNames: list[str] = []
    while True:
        selection = selectPlatform(platform, properties, excludedNames=excludedNames)
        try:
            return create(*selection)
        except openmm.OpenMMException as error:
            excludedNames.append(selection.platform.getName())
            if not isAutomatic or "all required kernels" not in str(error) or "Reference" in excludedNames:
                raise
