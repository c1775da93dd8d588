"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requireExtra(extra: str, purpose: str) -> Iterator[None]:
    """Add installation instructions for `extra` to a ModuleNotFoundError of the enclosed imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}. Install it with: pip install 'openmm-gridbody[{extra}]'"
        ) from None
