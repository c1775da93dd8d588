"""Ensembles and parameter sweeps, over any executor. The executor does all the scheduling."""

import logging
import multiprocessing
import operator
import os
import re
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import filelock

from .._modeling.replicas import deriveSeed
from .._util.compression import PathLike
from .tasks import records
from .tasks.fingerprint import CODE_LABEL, Fingerprint, computeFingerprint
from .tasks.inputs import recordInputs
from .tasks.pool import LocalExecutor, planWorkers
from .tasks.records import TaskIdentity

Result = TypeVar("Result")

_ATTEMPT_PATTERN = re.compile(r"\.(\d+\.\d+)\.[0-9a-f]{32}\.partial")
_PROCESS_ID = uuid.uuid4().hex

# A job that runs in this process can modify its own inputs, for example by filling a cache. That is not a
# change by the user, so this maps a sweep's directory and a digest after the sweep to the fingerprint before.
_initialFingerprints: dict[tuple[Path, int, str], Fingerprint] = {}


@dataclass(frozen=True)
class Task:
    """The argument that runSweep() passes to a job."""

    parameters: Any
    """One element of the sweep's `parameters`."""
    replica: int
    """The index of the replica, from 0."""
    seed: int
    """A seed for the Model and the integrator, derived from the sweep's seed and the task's indices."""
    folder: Path | None
    """An empty directory for the task's files, if the sweep has one. It is renamed when the job returns."""


def runSweep(
    job: Callable[[Task], Result],
    parameters: Iterable[Any] = (None,),
    replicas: int = 1,
    *,
    seed: int = 0,
    executor: Executor | None = None,
    folder: PathLike | None = None,
) -> list[list[Result]]:
    """Call a job for each replica of each of the parameters, and return the results in that order.

    If a job fails, the others still finish, and then its error is raised.

    Parameters
    ----------
    job
        A function of a Task. For local processes it must be defined at the top level of a module.
    parameters
        Values that can be pickled, such as body types.
    replicas
        The number of tasks for each element of `parameters`.
    seed
        The seed from which each task's seed is derived.
    executor
        Any ``concurrent.futures`` executor, such as Dask's ``client.get_executor()``. By default, a local
        process for each GPU, or without one, for each core; a task whose process dies has three attempts.
    folder
        The directory in which each task stores its files and its result, in a subdirectory named
        "PARAMETERS.REPLICA" after their indices. Every worker must have access to it. Calling again with the
        same directory runs only the unfinished tasks. If the job, parameters, seed or input files of a
        finished task have changed, that raises FileExistsError.
    """
    if operator.index(replicas) < 1:
        raise ValueError(f"runSweep: replicas must be at least 1, got {replicas}.")
    root = None if folder is None else Path(folder).absolute()
    tasks = [
        Task(
            values,
            replica,
            deriveSeed(seed, index, replica),
            None if root is None else root / f"{index}.{replica}",
        )
        for index, values in enumerate(parameters)
        for replica in range(replicas)
    ]
    if root is None:
        results = _executeTasks(executor, job, [(task,) for task in tasks], len(tasks))
    else:
        with _lockDirectory(root), _identifyTasks(root, job, tasks) as identities:
            results = _resumeSweep(root, executor, job, tasks, identities)
    return [results[first : first + replicas] for first in range(0, len(tasks), replicas)]


def _executeTasks(
    executor: Executor | None, function: Callable[..., Result], calls: list[tuple[Any, ...]], taskCount: int
) -> list[Result]:
    """Call `function` with each argument tuple in `calls`. The first argument is always a Task."""
    if not calls:
        return []
    with LocalExecutor(planWorkers(len(calls))) if executor is None else nullcontext(executor) as pool:
        futures = []
        try:
            for arguments in calls:
                futures.append(pool.submit(function, *arguments))
            wait(futures)
        finally:
            for future in futures:
                future.cancel()
    failures = [
        (call[0], error) for call, future in zip(calls, futures, strict=True) if (error := future.exception())
    ]
    if failures:
        task, error = failures[0]
        description = records.abbreviateDescription(_describeTask(task))
        error.add_note(f"runSweep: {len(failures)} of {taskCount} tasks failed; this is {description}.")
        raise error
    return [future.result() for future in futures]


def _describeTask(task: Task) -> str:
    return records.describeTask(task.parameters, task.replica, task.seed)


@contextmanager
def _lockDirectory(root: Path) -> Iterator[None]:
    root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # A finished sweep can be opened without write permission.
        if os.access(root, os.W_OK):
            lock = filelock.FileLock(root / ".lock")
            try:
                stack.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                # A starting worker that imports an unguarded script would wait for its own parent.
                if getattr(multiprocessing.current_process(), "_inheriting", False):
                    raise RuntimeError("Call runSweep() under `if __name__ == '__main__':`.") from None
                logging.getLogger(__name__).warning("runSweep: waiting for another sweep in %s.", root)
                stack.enter_context(lock.acquire())
            # filelock detects that the file it has waited for was removed, and locks a new one.
            stack.callback(Path(lock.lock_file).unlink, missing_ok=True)
        yield


@contextmanager
def _identifyTasks(root: Path, job: Callable[[Task], Any], tasks: list[Task]) -> Iterator[list[TaskIdentity]]:
    values = [job, *(task.parameters for task in tasks if task.replica == 0)]

    def computeFingerprints() -> list[Fingerprint]:
        names = ["the job", *(f"parameters[{index}]" for index in range(len(values) - 1))]
        return list(map(computeFingerprint, values, names))

    fingerprints = [
        _initialFingerprints.get((root, index, entry.digest), entry)
        for index, entry in enumerate(computeFingerprints())
    ]
    identities, index = [], 0
    for task in tasks:
        index += task.replica == 0
        identities.append(
            TaskIdentity(fingerprints[0], fingerprints[index], task.seed, _describeTask(task), Path.cwd())
        )
    hasPendingTasks = any(task.folder and not task.folder.exists() for task in tasks)
    try:
        yield identities
    finally:
        with suppress(TypeError):
            for index, entry in enumerate(computeFingerprints() if hasPendingTasks else ()):
                if entry.digest != fingerprints[index].digest:
                    _initialFingerprints[root, index, entry.digest] = fingerprints[index]


def _resumeSweep(
    root: Path,
    executor: Executor | None,
    job: Callable[[Task], Result],
    tasks: list[Task],
    identities: list[TaskIdentity],
) -> list[Result]:
    directories = [task.folder for task in tasks if task.folder is not None]
    finished = {path: entry for path, entry in zip(directories, identities, strict=True) if path.exists()}
    for directory, identity in finished.items():
        records.requireSameTask(directory, identity)
    results = {directory: records.readResult(directory) for directory in finished}
    if len(finished) < len(tasks) and any(map(records.hasOtherModel, finished)):
        warnings.warn(
            f"runSweep: the finished tasks in {root} ran when the builders had another default energy model. "
            "If the job builds types with that default, its remaining results will not be comparable: use "
            "another directory.",
            stacklevel=3,
        )
    _migrateTasks(root, {path: entry for path, entry in finished.items() if records.isVersion1(path)})
    calls = [
        (task, job, identity, _PROCESS_ID)
        for task, identity in zip(tasks, identities, strict=True)
        if task.folder not in finished
    ]
    pending = [directory for directory in directories if directory not in finished]
    results.update(zip(pending, _executeTasks(executor, _runTask, calls, len(tasks)), strict=True))
    for path in root.iterdir():
        # Failed attempts are kept until the sweep is complete.
        if (match := _ATTEMPT_PATTERN.fullmatch(path.name)) and root / match[1] in results:
            shutil.rmtree(path, ignore_errors=True)
    return [results[directory] for directory in directories]


def _migrateTasks(root: Path, identities: dict[Path, TaskIdentity]) -> None:
    """Upgrade records of version 1, which hold only the seed and the parameters' repr, to `identities`."""
    if identities:
        warnings.warn(
            f"runSweep: {len(identities)} tasks in {root} have records of version 1. Their seeds and the "
            "repr of their parameters match, but their job function, input files and any content that the "
            "repr omits cannot be verified. If any of those has changed, use another directory.",
            stacklevel=4,
        )
    for directory, identity in identities.items():
        if os.access(directory, os.W_OK):
            with recordInputs(identity.job.paths | identity.parameters.paths) as inputs:
                inputDigests = inputs.getDigests()
            records.writeRecord(directory, identity, inputDigests)


def _requireSameCode(job: Callable[[Task], Any], expected: Fingerprint) -> None:
    """Raise if the job's modules were edited between their import by the caller and by this worker."""
    for label, digest in computeFingerprint(job, "the job").components.items():
        # The name of a lambda or a local function is not unique.
        isUnique = label.startswith(CODE_LABEL) and "<" not in label
        if isUnique and expected.components.get(label, digest) != digest:
            raise RuntimeError(
                f"runSweep: {label} differs between the caller and a worker. If its file was edited, "
                "restart both."
            )


def _runTask(task: Task, job: Callable[[Task], Result], identity: TaskIdentity, callerId: str) -> Result:
    """Run `task` and store its result. An executor may start concurrent attempts; only one is kept."""
    assert task.folder is not None
    if not task.folder.exists():
        if callerId != _PROCESS_ID:
            _requireSameCode(job, identity.job)
        attemptDirectory = task.folder.with_name(f".{task.folder.name}.{uuid.uuid4().hex}.partial")
        attemptDirectory.mkdir()
        with recordInputs(identity.job.paths | identity.parameters.paths) as inputs:
            result = job(replace(task, folder=attemptDirectory))
        records.writeResult(attemptDirectory, result)
        records.writeRecord(attemptDirectory, identity, inputs.getDigests())
        try:
            attemptDirectory.rename(task.folder)
            return result
        except OSError:
            if not task.folder.exists():
                raise
    records.requireSameTask(task.folder, identity)
    return records.readResult(task.folder)
