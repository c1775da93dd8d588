"""The JSON header that names the format and version of each file that this package writes for itself."""

import json
from typing import Any, NamedTuple

from .._util.compression import PathLike


class FileFormat(NamedTuple):
    """A format's name and its latest version. Every earlier version is readable."""

    name: str
    version: int

    def encodeHeader(self, fields: dict[str, Any]) -> str:
        """Return one line of ASCII JSON, without a line terminator."""
        return json.dumps({"format": self.name, "version": self.version, **fields})

    def decodeHeader(self, text: str | bytes, path: PathLike) -> dict[str, Any]:
        """Parse the header of the file `path`. Raise ValueError for another format or a later version."""
        try:
            header = json.loads(text)
        except (ValueError, RecursionError):
            header = None
        if not (
            isinstance(header, dict)
            and header.get("format") == self.name
            and isinstance(header.get("version"), int)
        ):
            raise ValueError(
                f"{path}: the header is missing or truncated; expected the format {self.name!r}."
            )
        if header["version"] > self.version:
            raise ValueError(
                f"{path}: the file has version {header['version']}; this release reads versions up to "
                f"{self.version}. Upgrade OpenMM-GridBody."
            )
        return header
