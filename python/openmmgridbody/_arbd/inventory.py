"""Lists the input files that a project uses."""

from collections.abc import Iterator

from .config import (
    BODY_FILES,
    FORCE_GRIDS,
    MOMENTUM_FILES,
    PARTICLE_FILES,
    TABLE_FILES,
    TOPOLOGY_FILES,
    Config,
    Entry,
)
from .paths import InputFiles
from .topology import splitFactors


def getParticleSource(config: Config) -> Entry | None:
    return next(filter(None, map(config.settings.getFirstEntry, PARTICLE_FILES)), None)


def getMomentumSource(config: Config) -> Entry | None:
    return (
        next(filter(None, map(config.settings.getFirstEntry, MOMENTUM_FILES)), None)
        if config.hasInertialParticles
        else None
    )


def getBodySource(config: Config) -> Entry | None:
    return next(filter(None, map(config.settings.getLastEntry, BODY_FILES)), None)


def listFiles(config: Config, files: InputFiles) -> Iterator[tuple[Entry, str]]:
    settings = config.settings
    entries = [
        getParticleSource(config),
        getMomentumSource(config),
        getBodySource(config),
        settings.getLastEntry("temperatureGrid"),
    ]
    for section in config.particles:
        yield from ((entry, name) for entry in section.getEntries("gridFile") for name in entry.arguments)
        entries += map(section.getLastEntry, (*FORCE_GRIDS, "diffusionGridFile"))
    for section in config.bodies:
        for keyword in ("densityGrid", "potentialGrid", "gridFile", "attachedParticles"):
            entries += section.getEntries(keyword)
    if config.usesTables:
        yield from ((entry, entry.arguments[0][2]) for entry in settings.getEntries("tabulatedFile"))
        entries += [entry for keyword in TABLE_FILES for entry in settings.getEntries(keyword)]
        entries += map(settings.getFirstEntry, TOPOLOGY_FILES)
        products = settings.getFirstEntry("inputProductPotentials")
        if products is not None and files.findCandidates(products.arguments[0]):
            yield from {
                name: (row, name) for row in files.readRows(products) for *_, name in splitFactors(row)
            }.values()
    yield from ((entry, entry.arguments[-1]) for entry in entries if entry is not None)
