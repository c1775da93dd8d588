"""Reads and runs ARBD projects.

`config` reads the keywords and `paths` finds the files. `project` builds the System from `box`, `particles`,
`bodies`, `fields`, `pairs` and `bonded`. `run` takes the steps, and `output` writes the results.
"""

from .config import ArbdWarning
from .project import ArbdProject
from .trajectory import readBodyTrajectory

__all__ = ["ArbdProject", "ArbdWarning", "readBodyTrajectory"]
