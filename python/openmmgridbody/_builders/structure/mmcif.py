"""The mmCIF format. gemmi parses the syntax; its structure reader needs columns that many programs omit."""

import gemmi
import numpy as np
from gemmi import cif

from ..._data.atoms import Atoms, StringArray
from .molecule import Structure, indexRuns
from .pdb import computeBoxVectors
from .records import Records

_CELL_ITEMS = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")


def parseMmcif(source: str, content: bytes) -> Records:
    try:
        blocks = [block for block in cif.read_string(content) if block.find_values("_atom_site.Cartn_x")]
        if not blocks:
            raise ValueError("no atoms with _atom_site.Cartn_x")
        return _parseBlock(source, blocks[0])
    except (RuntimeError, ValueError, IndexError) as error:
        raise ValueError(f"{source}: invalid or truncated mmCIF file ({error}).") from None


def _parseBlock(source: str, block: cif.Block) -> Records:
    atomCount = len(block.find_values("_atom_site.Cartn_x"))

    def readColumn(*tags: str, isRequired: bool = False) -> StringArray:
        """Return, for each atom, the value of the first of `tags` that is present and not null."""
        result = np.zeros(atomCount, "U1")
        for tag in tags:
            if (result == "").any() and (values := list(block.find_values(f"_atom_site.{tag}"))):
                indices = {value: index for index, value in enumerate(dict.fromkeys(values))}
                texts = np.array([cif.as_string(value).strip() for value in indices])
                inverse = np.fromiter(map(indices.__getitem__, values), np.intp)
                result = np.where(result == "", texts[inverse], result)
        if isRequired and (result == "").all():
            raise ValueError(f"_atom_site.{tags[-1]} is missing")
        return result

    coordinates = [np.fromiter(map(float, block.find_values(f"_atom_site.Cartn_{x}")), float) for x in "xyz"]
    formalCharges = readColumn("pdbx_formal_charge")
    charges = np.zeros(atomCount)
    charges[formalCharges != ""] = formalCharges[formalCharges != ""].astype(float)
    atoms = Atoms(
        np.column_stack(coordinates) / 10,
        np.zeros(atomCount),
        charges,
        readColumn("auth_atom_id", "label_atom_id", isRequired=True),
        readColumn("type_symbol"),
        readColumn("auth_comp_id", "label_comp_id", isRequired=True),
        np.char.add(readColumn("auth_seq_id", "label_seq_id"), readColumn("pdbx_PDB_ins_code")),
        readColumn("auth_asym_id", "label_asym_id"),
    )
    subchainIds, models = readColumn("label_asym_id"), readColumn("pdbx_PDB_model_num")
    alternateIds = readColumn("label_alt_id")
    structure = Structure(atoms, source=source, segmentIndices=indexRuns(atoms.chainIds, subchainIds))
    isFirstModel = models == models[0]
    if not isFirstModel.all():
        structure.selectAtoms(isFirstModel)

    block.find_mmcif_category("_atom_site.").erase()
    metadata = gemmi.make_structure_from_block(block)
    structure.cell = computeBoxVectors(
        [cif.as_number(block.find_value(f"_cell.{x}") or "?") for x in _CELL_ITEMS]
    )
    isExperimental = bool(block.find_values("_exptl.method"))
    structure.isSimulationCell = metadata.spacegroup_hm.replace(" ", "") in ("", "P1") and not isExperimental
    modelCount = 1 + len(np.unique(models[~isFirstModel]))
    return Records(
        structure,
        alternateIds[isFirstModel],
        subchainIds[isFirstModel],
        list(metadata.assemblies),
        modelCount,
    )
