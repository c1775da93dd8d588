import re
import subprocess
import sys

import numpy as np
import pytest

from openmmgridbody._cli import main
from samples import writeProject


def test_info_in_another_directory(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "openmmgridbody", "info"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert re.search(r"Reference +available\nCPU +available", result.stdout)
    assert re.search(r"CUDA +(available|not available: .{20})", result.stdout)
    assert result.stderr == ""


def test_forces(tmp_path, capsys):
    assert main(["forces", str(writeProject(tmp_path))]) == 0
    assert np.allclose(np.array(capsys.readouterr().out.split(), float), [-0.4, 0, 0, 0, -1.6, 0])


def test_bench(tmp_path, capsys):
    assert main(["bench", str(writeProject(tmp_path)), "--seconds", "0.05", "--platform", "Reference"]) == 0
    name, bodies, particles, platform, microseconds, rate = capsys.readouterr().out.splitlines()[1].split()
    assert (name, bodies, particles, platform) == ("project", "1", "2", "Reference")
    assert float(rate) == pytest.approx(1e-4 * 86400e6 / float(microseconds), rel=0.1)


def test_bench_parses_arbd_reports(tmp_path, capsys):
    program = tmp_path / "mock arbd"
    # A step takes 3 ms, each output 40 ms, and the first interval much longer.
    program.write_text(
        "#!/bin/sh\ntest -f ions.txt || exit 1\n"
        """ms=$(awk '/^outputPeriod/ { period = $2 } END { print 3 + 40 / period }' "$1")\n"""
        'printf "\\rStep 1 [1.00%% complete | %s ms/step | 1 ns/day]" 900.0 $ms $ms $ms\n'
    )
    program.chmod(0o755)
    command = ["bench", str(writeProject(tmp_path)), "--seconds", "0.05", "--arbd", str(program)]
    assert main(command) == 0
    assert capsys.readouterr().out.split()[-2] == "3000"
    program.write_text("#!/bin/sh\necho no GPU\nexit 3\n")
    assert main(command) == 1
    assert "exit status 3): no GPU" in capsys.readouterr().err


def test_single_line_errors(tmp_path, capsys):
    assert main(["forces", str(tmp_path / "absent.bd")]) == 1
    assert re.fullmatch(r"gridbody: .*absent\.bd.*\n", capsys.readouterr().err)
