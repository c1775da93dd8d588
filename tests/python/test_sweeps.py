from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import openmmgridbody as gb
from conftest import VILLIN
from samples import runDiffusionTask

TEMPERATURES = [280, 320]


@pytest.fixture(scope="module")
def expected():
    with ThreadPoolExecutor(1) as executor:
        return np.array(gb.runSweep(runDiffusionTask, TEMPERATURES, 3, seed=5, executor=executor))


def test_local_executor(expected):
    assert np.array_equal(gb.runSweep(runDiffusionTask, TEMPERATURES, 3, seed=5), expected)
    assert len(np.unique(expected[..., 0, 0])) == 6


def test_killed_dask_worker(expected, tmp_path):
    (tmp_path / "kill at 320").touch()
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        results = gb.runSweep(
            runDiffusionTask, TEMPERATURES, 3, seed=5, executor=client.get_executor(), folder=tmp_path
        )
    assert np.array_equal(results, expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.0", "0.1", "0.2", "1.0", "1.1", "1.2"]
    for index, replica in np.ndindex(2, 3):
        trajectory = gb.BodyTrajectory.read(tmp_path / f"{index}.{replica}" / "run.poses")
        assert trajectory.steps.tolist() == [5, 10, 15, 20]
        assert np.allclose(trajectory.positions._value[-1], expected[index, replica], atol=1e-6)


def test_retry_of_failed_tasks(tmp_path):
    calls = []

    def job(task):
        calls.append(task.parameters)
        return 1 / (len(calls) - 2) + task.parameters

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(ZeroDivisionError, match="1 of 3 tasks failed; this is replica 0 of 20"):
            gb.runSweep(job, [10, 20, 30], executor=executor, folder=tmp_path)
        assert gb.runSweep(job, [10, 20, 30], executor=executor, folder=tmp_path) == [[9], [20.5], [31]]
        with pytest.raises(FileExistsError, match=r"holds replica 0 of 10.*not replica 0 of 11"):
            gb.runSweep(job, [11, 20, 30], executor=executor, folder=tmp_path)
    assert calls == [10, 20, 30, 20]


@pytest.mark.parametrize("option", [{"ionicStrength": 0.31}, {"attraction": 11}, {"temperature": 295}])
def test_changed_builder_option(villin, option, tmp_path):
    def runForType(bodyType):
        with ThreadPoolExecutor(1) as executor:
            return gb.runSweep(lambda task: task.seed, [bodyType], executor=executor, folder=tmp_path)

    villin.save(tmp_path / "villin.npz")
    assert runForType(villin) == runForType(gb.BodyType.load(tmp_path / "villin.npz"))
    with pytest.raises(FileExistsError, match="choose another directory"):
        runForType(gb.BodyType.fromStructure(VILLIN, **{"ionicStrength": 0.3} | option))
