"""Finds the GPUs of a platform, and tests whether a Context can be created on them."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import openmm

_INDEX_PROPERTIES = ("OpenCLPlatformIndex", "DeviceIndex")
# This matches the CPU devices of PoCL, Mesa and Oclgrind.
_CPU_DEVICE_PATTERN = re.compile(r"^(pthread|basic)\b|\b(cpu|llvmpipe|oclgrind)\b", re.IGNORECASE)


def listDevices(platform: openmm.Platform, filters: Mapping[str, str] | None = None) -> list[dict[str, str]]:
    """Return the properties of each device that matches `filters`. A failing driver has no devices."""
    try:
        return [dict(device) for device in platform.getDevices(dict(filters or {}))]
    except openmm.OpenMMException:
        return []


@functools.cache
def _readProcessorNames() -> frozenset[str]:
    names = re.findall(r"^model name\s*:(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return frozenset(" ".join(name.split()) for name in names)


def _isCpuDevice(deviceName: str) -> bool:
    # OpenMM does not report a device's type. Intel's and AMD's CPU drivers use the processor's name.
    name = " ".join(deviceName.split())
    return _CPU_DEVICE_PATTERN.search(name) is not None or name in _readProcessorNames()


def listGpus(platform: openmm.Platform, properties: Mapping[str, str] | None = None) -> list[dict[str, str]]:
    """Return the index properties of each GPU that matches `properties` and the platform's defaults."""
    indexNames = [name for name in _INDEX_PROPERTIES if name in platform.getPropertyNames()]
    defaults = {name: value for name in indexNames if (value := platform.getPropertyDefaultValue(name))}
    return [
        {name: device[name] for name in indexNames}
        for device in listDevices(platform, defaults | dict(properties or {}))
        if "DeviceName" in device and not _isCpuDevice(device["DeviceName"])
    ]


@functools.cache
def _probeDevice(platformName: str, properties: tuple[tuple[str, str], ...]) -> str:
    """Create a Context and return its device's name. A listed device can be busy, or its driver too old."""
    platform, system = openmm.Platform.getPlatform(platformName), openmm.System()
    system.addParticle(1)
    context = openmm.Context(system, openmm.VerletIntegrator(1), platform, dict(properties))
    return platform.getPropertyValue(context, "DeviceName")


def selectGpu(platform: openmm.Platform, properties: Mapping[str, str]) -> dict[str, str]:
    """Complete `properties` so that they select a working GPU, or raise OpenMMException with the cause."""
    gpus = listGpus(platform, properties)
    errorMessage = "no GPU was found" + (f" with the properties {dict(properties)}" if properties else "")
    # OpenMM's own selection comes first, because it compares the speeds of the devices.
    for indices in [{}, *gpus] if gpus else []:
        candidate = indices | dict(properties)
        try:
            if not _isCpuDevice(_probeDevice(platform.getName(), tuple(candidate.items()))):
                return candidate
        except openmm.OpenMMException as error:
            errorMessage = str(error)
    raise openmm.OpenMMException(errorMessage)
