"""The parsed input of a project, which the run, the output writers and the trajectory reader share."""

from dataclasses import dataclass

from .bodies import Bodies
from .box import Box
from .config import Config
from .particles import Particles
from .paths import InputFiles


@dataclass(frozen=True)
class ProjectDefinition:
    """The keywords, input files, box, free particles and bodies of an ArbdProject."""

    config: Config
    files: InputFiles
    box: Box
    particles: Particles
    bodies: Bodies
