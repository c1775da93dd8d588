"""A finished task's directory: its result, and the record of what that result was computed from."""

import json
import pickle
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._util.atomic_write import openAtomicWriter
from .fingerprint import Fingerprint
from .inputs import hashFile
from .public_names import ResultUnpickler, removePrivateModules

_FORMAT, _VERSION = "OpenMM-GridBody sweep task", 2
# It increases when the builders' defaults give other energies. A record without it has revision 1.
_MODEL_REVISION = 2
_RECORD_FILE, _RESULT_FILE = "task.json", "result.pickle"
_VERSION_1_FILE = "task.txt"
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
_MAX_DESCRIPTION_LENGTH = 200


@dataclass(frozen=True)
class TaskIdentity:
    job: Fingerprint
    parameters: Fingerprint
    seed: int
    description: str
    """The result of describeTask(), which identifies a task of version 1 and appears in errors."""
    workingDirectory: Path


def describeTask(parameters: Any, replica: int, seed: int) -> str:
    """Return the content of a version 1 record, without the names of private modules."""
    parameterText = removePrivateModules(re.sub(r" at 0x[0-9a-f]+", "", repr(parameters)))
    return f"replica {replica} of {parameterText} with the seed {seed}"


def abbreviateDescription(description: str) -> str:
    description, length = " ".join(description.split()), _MAX_DESCRIPTION_LENGTH // 2
    return (
        description if len(description) <= 2 * length else f"{description[:length]}...{description[-length:]}"
    )


def writeResult(directory: Path, result: Any) -> None:
    with (directory / _RESULT_FILE).open("wb") as stream:
        pickle.dump(result, stream)


def readResult(directory: Path) -> Any:
    path = directory / _RESULT_FILE
    try:
        with path.open("rb") as stream:
            return ResultUnpickler(stream).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{path} is corrupt ({error}); remove {directory} to run its task again.") from None


def writeRecord(directory: Path, identity: TaskIdentity, inputDigests: dict[str, str]) -> None:
    inputs = []
    for path, digest in inputDigests.items():
        # The relative path finds the input again after the project is moved or copied.
        paths = [path]
        if Path(path).is_relative_to(identity.workingDirectory):
            paths.append(str(Path(path).relative_to(identity.workingDirectory)))
        inputs.append({"paths": paths, "digest": digest})
    record = {
        "format": _FORMAT,
        "version": _VERSION,
        "python": _PYTHON_VERSION,
        "modelRevision": _MODEL_REVISION,
        "description": abbreviateDescription(identity.description),
        "seed": identity.seed,
        "job": {"digest": identity.job.digest, "components": identity.job.components},
        "parameters": {"digest": identity.parameters.digest, "components": identity.parameters.components},
        "inputs": inputs,
    }
    with openAtomicWriter(directory / _RECORD_FILE) as stream:
        stream.write(json.dumps(record, indent=1).encode())


def isVersion1(directory: Path) -> bool:
    return (directory / _VERSION_1_FILE).is_file() and not (directory / _RECORD_FILE).exists()


def hasOtherModel(directory: Path) -> bool:
    """Return whether the builders had another default energy model when the task ran."""
    path = directory / _RECORD_FILE
    return not path.exists() or json.loads(path.read_bytes()).get("modelRevision", 1) != _MODEL_REVISION


def requireSameTask(directory: Path, identity: TaskIdentity) -> None:
    """Raise FileExistsError unless the result in `directory` was computed from `identity`."""
    path = directory / _RECORD_FILE
    if isVersion1(directory):
        description = removePrivateModules((directory / _VERSION_1_FILE).read_text(encoding="utf-8"))
        changes = [] if description == identity.description else ["the parameters or the seed"]
    elif not path.is_file():
        raise FileExistsError(
            f"runSweep: {directory} exists and has no {path.name}; choose another directory."
        )
    else:
        try:
            record = json.loads(path.read_bytes())
            if (record["format"], record["version"]) != (_FORMAT, _VERSION):
                raise ValueError(f"found version {record['version']} of the format {record['format']!r}")
            description, changes = record["description"], _listChanges(record, identity)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{path}: the file is not a task record of version {_VERSION} ({error})."
            ) from None
    if changes:
        stored, requested = map(abbreviateDescription, (description, identity.description))
        contrast = "" if stored == requested else f", and not {requested}"
        raise FileExistsError(
            f"runSweep: the directory {directory} holds {stored}{contrast}. Changed since it was computed: "
            f"{'; '.join(changes)}. Undo the change, or choose another directory."
        )


def _listChanges(record: dict[str, Any], identity: TaskIdentity) -> list[str]:
    changes = [] if record["seed"] == identity.seed else ["the seed"]
    for name, stored, current in (
        ("the parameters", record["parameters"], identity.parameters),
        ("the job function", record["job"], identity.job),
    ):
        if stored["digest"] != current.digest:
            labels = [
                label
                for label, digest in current.components.items()
                if stored["components"].get(label, digest) != digest
            ]
            changes.append(f"{name} ({', '.join(labels)})" if labels else name)
    if changes and record["python"] != _PYTHON_VERSION:
        changes.append(f"Python, and so all bytecode, from {record['python']} to {_PYTHON_VERSION}")
    for entry in record["inputs"]:
        paths = [path for path in entry["paths"] if hashFile(path) not in (None, entry["digest"])]
        changes += [f"the input file {path}" for path in paths[:1]]
    return changes
