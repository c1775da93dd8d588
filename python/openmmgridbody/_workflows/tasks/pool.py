"""The default executor of a sweep: a local process for each GPU or core, replaced if it dies."""

import contextlib
import multiprocessing
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import openmm

from ..._bindings.devices import listGpus, selectGpu
from ..._bindings.platforms import DEFAULT_PLATFORM_VARIABLE, findGpuPlatforms, selectPlatform

MAX_ATTEMPTS = 3


class WorkerSettings(NamedTuple):
    platformName: str
    defaultProperties: dict[str, dict[str, str]]
    """The default property values of each platform, by platform name."""


def planWorkers(taskCount: int) -> list[WorkerSettings]:
    """Return settings for one worker per usable GPU of the default platform, or else one per core."""
    defaultPlatform = selectPlatform().platform
    # A job that names another GPU platform gets a device of its own there too.
    gpusByPlatform = {platform.getName(): listGpus(platform) for platform in findGpuPlatforms()}
    usableGpus: list[dict[str, str]] = []
    for gpu in listGpus(defaultPlatform):
        with contextlib.suppress(openmm.OpenMMException):
            if len(usableGpus) < taskCount:
                usableGpus.append(selectGpu(defaultPlatform, gpu))
    gpusByPlatform[defaultPlatform.getName()] = usableGpus
    return [
        WorkerSettings(
            defaultPlatform.getName(),
            {name: gpus[index % len(gpus)] for name, gpus in gpusByPlatform.items() if gpus}
            | {"CPU": {"Threads": "1"}},
        )
        for index in range(min(taskCount, len(usableGpus) or len(os.sched_getaffinity(0))))
    ]


def _initializeWorker(settings: WorkerSettings) -> None:
    # This also applies to a Context that a job creates without this package.
    os.environ[DEFAULT_PLATFORM_VARIABLE] = settings.platformName
    for platformName, properties in settings.defaultProperties.items():
        for name, value in properties.items():
            openmm.Platform.getPlatform(platformName).setPropertyDefaultValue(name, value)
    threading.Thread(target=_exitWithParent, daemon=True).start()


def _exitWithParent() -> None:
    """Exit when the parent process ends, so that the worker of a killed sweep releases its GPU."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


class _Worker:
    """A pool of one process. In a shared pool, the death of a process fails the tasks of all others."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None
        self._failedStartCount = 0

    def start(self) -> ProcessPoolExecutor:
        while self._pool is None:
            if self._failedStartCount == MAX_ATTEMPTS:
                raise BrokenProcessPool(
                    f"runSweep: a worker process failed to start {MAX_ATTEMPTS} times; see its output. A "
                    "script must call runSweep() under `if __name__ == '__main__':`."
                )
            # A forked process cannot use CUDA.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(1, context, _initializeWorker, (self._settings,))
            try:
                self._pool.submit(os.getpid).result()
                self._failedStartCount = 0
            except BrokenProcessPool:
                self._failedStartCount += 1
                self.stop()
        return self._pool

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None


class LocalExecutor(Executor):
    """Runs each call on an idle worker, and retries it if the worker process dies."""

    def __init__(self, settings: list[WorkerSettings]) -> None:
        self._workers = list(map(_Worker, settings))
        self._idleWorkers: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idleWorkers.put(worker)
        self._dispatcher = ThreadPoolExecutor(len(self._workers))
        self._isShuttingDown = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return self._dispatcher.submit(self._runWithRetries, function, arguments, keywords)

    def _runWithRetries(self, function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        worker = self._idleWorkers.get()
        try:
            attemptCount = 0
            while True:
                pool = worker.start()
                attemptCount += 1
                try:
                    return pool.submit(function, *arguments, **keywords).result()
                except BrokenProcessPool as error:
                    worker.stop()
                    if attemptCount == MAX_ATTEMPTS or self._isShuttingDown:
                        raise BrokenProcessPool(
                            f"runSweep: the worker process died in each of {attemptCount} attempts at a "
                            "task. It crashed, was killed (for example, for lack of memory), or could not "
                            "import the job."
                        ) from error
        finally:
            self._idleWorkers.put(worker)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._isShuttingDown = True
        self._dispatcher.shutdown(cancel_futures=cancel_futures)
        for worker in self._workers:
            worker.stop()
