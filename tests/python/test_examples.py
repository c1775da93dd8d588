"""The examples and the manual's code, run with small sizes."""

import os
import re
import runpy
import shutil
import sys

import numpy as np
import pytest

import openmmgridbody as gb
from conftest import ROOT, VILLIN


@pytest.fixture
def runExample(tmp_path, monkeypatch, capsys):
    def runScript(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out

    return runScript


def parseNumbersAfter(pattern, text):
    return np.array(re.findall(pattern + r" *(-?[\d.]+)", text), float)


def test_demo(runExample, tmp_path):
    output = runExample("demo.py", "demo", 1000)
    (dilute, crowded), (error,) = (
        parseNumbersAfter(r"Diffusion \w+:", output),
        parseNumbersAfter(r"\+-", output),
    )
    assert 0.5 * dilute < crowded < dilute + 5 * error
    assert (tmp_path / "demo" / "displacement.png").read_bytes().startswith(b"\x89PNG")


def runCrowdingExample(runExample, data, concentration):
    """Return the diffusion coefficient of lysozyme and its standard error, in 1e-7 cm^2/s."""
    structure = data / "public" / "hydro" / "1aki.pdb"
    options = ["--concentrations", concentration, "--bodies", 120, "--nanoseconds", 1.2]
    output = runExample("crowding.py", structure, "plot.png", *options)
    return parseNumbersAfter("g/L:", output)[0], parseNumbersAfter(r"\+-", output)[0]


def test_crowding_dilute(runExample, data):
    coefficient, error = runCrowdingExample(runExample, data, 1)
    assert 10.6 - 5 * error < coefficient < 11.5 + 5 * error


@pytest.mark.skipif("GRIDBODY_LONG_TESTS" not in os.environ, reason="GRIDBODY_LONG_TESTS is not set")
def test_crowding_dense(runExample, data):
    coefficient, error = runCrowdingExample(runExample, data, 450)
    assert coefficient + 3 * error < 10.6


def test_encounter(runExample, data):
    files = (data / "public" / "pqr" / f"{name}.pqr" for name in ("barnase", "barstar"))
    low, middle, high = parseNumbersAfter("mM:", runExample("encounter.py", *files, "plot.png"))
    assert low < middle < high <= 0


def test_fitting(runExample):
    before, after = parseNumbersAfter("steps:", runExample("fitting.py", 2000))
    assert after < 0.6 * before


def test_nanoparticle(runExample):
    inside, _, near, *_, far = np.loadtxt(runExample("nanoparticle.py", 2000).splitlines()[1:])[:, 2:]
    assert inside.tolist() == [0, 0]
    assert near[0] > 1.5 * near[1]
    assert np.allclose(far, 1, atol=0.1)


def test_contact(runExample):
    plain, sticky = (int(line.split()[-1]) for line in runExample("contact.py").splitlines()[-2:])
    # The counts are about Poisson, so their difference has the variance of their sum.
    assert sticky - plain > 4 * (sticky + plain) ** 0.5


def test_api_reference_is_complete():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in gb.__all__ if f"`{name}`" not in text] == []


def test_examples_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(VILLIN, "1aki.pdb")
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    examples = {page: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in pages}
    assert examples[pages[0]]
    for page, blocks in examples.items():
        exec(compile("\n".join(blocks), page.name, "exec"), {})
