"""Validates complete XML documents. Each C++ serialization proxy sees only its own element."""

import functools
import re
from collections.abc import Callable
from typing import Any

import openmm

_MAX_XML_BYTES = 2**31 - 1
_PLUGIN_ELEMENT_PATTERN = r'type="(GridBodyForce|Rigid\w+Integrator)"'


def _rejectTruncated(deserialize: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap `deserialize` so that it rejects a truncated document, which OpenMM would load in part."""

    @functools.wraps(deserialize)
    def deserializeDocument(inputString: str) -> Any:
        root = re.search(r"<(\w+)", inputString)
        isComplete = root is None or f"</{root[1]}>" in inputString[inputString.rfind("</") :]
        if not isComplete and re.search(_PLUGIN_ELEMENT_PATTERN, inputString):
            raise openmm.OpenMMException("The XML document is truncated: its root element is not closed.")
        return deserialize(inputString)

    return deserializeDocument


def _rejectOversized(serialize: Callable[[Any], str]) -> Callable[[Any], str]:
    """Wrap `serialize` so that it rejects a document that is too large for OpenMM to read."""

    @functools.wraps(serialize)
    def serializeObject(object: Any) -> str:
        document = serialize(object)
        if len(document) > _MAX_XML_BYTES and 'type="GridBodyForce"' in document:
            raise openmm.OpenMMException(
                f"The System needs {len(document) >> 20} MiB as XML, and OpenMM cannot read more than "
                f"{_MAX_XML_BYTES >> 20} MiB. Keep the grids in files of their own, build the System from "
                "those, and save a State or a checkpoint."
            )
        return document

    return serializeObject


def installValidation() -> None:
    """Add the validation to OpenMM's XmlSerializer."""
    serializer = openmm.XmlSerializer
    serializer.serialize = staticmethod(_rejectOversized(serializer.serialize))
    serializer.deserialize = staticmethod(_rejectTruncated(serializer.deserialize))
