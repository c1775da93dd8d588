"""The default platform and the devices of a sweep's workers, with mock GPU platforms."""

import os

import openmm
import pytest

import openmmgridbody as gb
from openmmgridbody._bindings import devices as deviceModule
from openmmgridbody._bindings import platforms as platformModule
from openmmgridbody._cli import main
from openmmgridbody._workflows.tasks.pool import planWorkers
from samples import createSmallModel

POCL, PROCESSOR = "cpu-haswell-AMD EPYC 7B13", "AMD EPYC 7B13 64-Core Processor"


class MockPlatform:
    """Each OpenCL device belongs to a driver of its own. A device named "busy" cannot create a Context."""

    def __init__(self, name, deviceNames):
        self.name = name
        self.indexName = "OpenCLPlatformIndex" if name == "OpenCL" else "DeviceIndex"
        self.devices = [
            {"DeviceIndex": "0", self.indexName: str(index), "DeviceName": deviceName}
            for index, deviceName in enumerate(deviceNames)
        ]

    def getName(self):
        return self.name

    def supportsKernels(self, names):
        return True

    def getPropertyNames(self):
        return "DeviceIndex", "DeviceName", "Precision", self.indexName

    def getPropertyDefaultValue(self, name):
        return ""

    def getDevices(self, filters):
        return [
            device
            for device in self.devices
            if all(device.get(name, value) == value for name, value in filters.items())
        ]


@pytest.fixture
def installDevices(monkeypatch):
    platforms = {name: openmm.Platform.getPlatform(name) for name in ("Reference", "CPU")}

    def probeDevice(name, properties):
        deviceName = platforms[name].getDevices(dict(properties))[0]["DeviceName"]
        if deviceName == "busy":
            raise openmm.OpenMMException("the device is busy")
        return deviceName

    monkeypatch.delenv("OPENMM_DEFAULT_PLATFORM", raising=False)
    monkeypatch.setattr(platformModule, "_getInstalledPlatforms", lambda: platforms)
    monkeypatch.setattr(deviceModule, "_probeDevice", probeDevice)
    monkeypatch.setattr(deviceModule, "_readProcessorNames", lambda: {PROCESSOR})
    return lambda **devices: platforms.update({name: MockPlatform(name, devices[name]) for name in devices})


@pytest.mark.parametrize(
    ("devices", "properties", "expectedName", "addedProperties"),
    [
        ({"CUDA": ["H100"], "OpenCL": ["H100"]}, {}, "CUDA", {}),
        ({"CUDA": [], "OpenCL": ["gfx90a"]}, {"Precision": "mixed"}, "OpenCL", {}),
        ({"CUDA": ["busy"], "OpenCL": ["gfx90a"]}, {}, "OpenCL", {}),
        ({"CUDA": ["busy", "H100"]}, {}, "CUDA", {"DeviceIndex": "1"}),
        ({"OpenCL": [POCL, "gfx90a"]}, {}, "OpenCL", {"OpenCLPlatformIndex": "1", "DeviceIndex": "0"}),
        (
            {"CUDA": [], "OpenCL": [POCL, PROCESSOR + "  ", "llvmpipe (LLVM 15)", "pthread-Xeon"]},
            {},
            "CPU",
            {},
        ),
        ({"CUDA": ["H100"]}, {"Threads": "1"}, "CPU", {}),
    ],
)
def test_selection(installDevices, devices, properties, expectedName, addedProperties):
    installDevices(**devices)
    selection = platformModule.selectPlatform(None, properties)
    assert selection.platform.getName() == expectedName
    assert selection.properties == properties | addedProperties


def test_unsupported_properties(installDevices):
    installDevices(CUDA=["H100"], OpenCL=[POCL])
    with pytest.raises(ValueError, match=r"'DeviceIndex': '3'.*CUDA: no GPU.*CPU: unknown property"):
        platformModule.selectPlatform(None, {"DeviceIndex": "3"})


def test_environment_variable(installDevices, monkeypatch):
    installDevices(CUDA=[], OpenCL=[POCL])
    monkeypatch.setenv("OPENMM_DEFAULT_PLATFORM", "OpenCL")
    assert platformModule.findPlatform(None).getName() == "OpenCL"
    assert platformModule.findPlatform("Reference").getName() == "Reference"
    monkeypatch.setenv("OPENMM_DEFAULT_PLATFORM", "CUDA")
    with pytest.raises(openmm.OpenMMException, match=r"OPENMM_DEFAULT_PLATFORM is 'CUDA'.*no device"):
        platformModule.findPlatform(None)


def test_missing_kernel_fallback(installDevices):
    def createContext(platform, properties):
        if platform.getName() == "CUDA":
            raise openmm.OpenMMException("... a Context which does not support all required kernels")
        return platform.getName()

    installDevices(CUDA=["H100"], OpenCL=[POCL])
    assert platformModule.createOnPlatform(createContext, None, None) == "CPU"
    with pytest.raises(openmm.OpenMMException, match="required kernels"):
        platformModule.createOnPlatform(createContext, "CUDA", None)


def test_default_in_model_and_info(installDevices, capsys):
    installDevices(CUDA=[], OpenCL=[POCL])
    simulation = createSmallModel().createSimulation(gb.RigidBrownianIntegrator(300, 1))
    assert simulation.context.getPlatform().getName() == "CPU"
    assert main(["info"]) == 0
    assert "no device was found\nDefault platform: CPU\n" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "indexName"), [("CUDA", "DeviceIndex"), ("OpenCL", "OpenCLPlatformIndex")])
def test_one_worker_per_gpu(installDevices, name, indexName):
    installDevices(**{name: ["GPU A", "busy", POCL, "GPU B"]})
    workers = planWorkers(100)
    assert [(worker.platformName, worker.defaultProperties[name][indexName]) for worker in workers] == [
        (name, "0"),
        (name, "3"),
    ]


def test_one_worker_per_core(installDevices):
    installDevices(CUDA=[], OpenCL=[POCL])
    assert planWorkers(10000) == [("CPU", {"CPU": {"Threads": "1"}})] * len(os.sched_getaffinity(0))
