import json
import os
import signal
import socket
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import yieldledger
import yieldledger_ml
from tests.ml.dask_cluster import Cluster, wait_for
from tests.ml.panels import TINY
from tests.support import invoke
from tests.synthetic import senegal
from yieldledger.errors import InputError, UnreachableError, VerificationError
from yieldledger_ml import cluster as sending
from yieldledger_ml import on_cluster

distributed = pytest.importorskip("distributed")

DATA = ("millet", "yield_t_ha")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as started:
        started.add_worker()
        yield started


@pytest.fixture
def millet(workspace, monkeypatch):
    monkeypatch.setattr("yieldledger_ml.studies.tuning.MAX_WIDTH", 16)
    yieldledger.certify(senegal(years=7).filter(pl.col("yield_t_ha") > 0), "millet")


def test_a_worker_killed_midway_changes_no_result(cluster, millet):
    cluster.add_worker()
    with (
        distributed.Client(cluster.address, set_as_default=False) as watcher,
        on_cluster(cluster.address) as mapper,
    ):
        watcher.wait_for_workers(2, timeout=120)
        pids = watcher.run(os.getpid)

        def holding_results():
            held = watcher.has_what().items()
            return [where for where, keys in held if any(key.startswith("work") for key in keys)]

        def losing_a_worker(function, tasks):
            results = mapper(function, tasks)
            yield next(results)
            wait_for(holding_results)
            os.kill(pids[holding_results()[0]], signal.SIGKILL)
            yield from results

        there = yieldledger_ml.evaluate(*DATA, forecaster="hierarchical", mapper=losing_a_worker)
        wait_for(lambda: len(watcher.nthreads()) == 1)
    here = yieldledger_ml.evaluate(*DATA, forecaster="hierarchical")
    assert_frame_equal(there.overall, here.overall, check_exact=True)


def test_tuning_trials_give_what_local_cores_give(cluster, millet):
    options = {"trials": 2, "seeds": 2, "test_years": 1, "settings": TINY}
    with on_cluster(cluster.address) as mapper:
        there = yieldledger_ml.tune(*DATA, **options, mapper=mapper)
    here = yieldledger_ml.tune(*DATA, **options)
    assert_frame_equal(there.trials, here.trials, check_exact=True)
    assert there.settings == here.settings


def test_a_model_trained_on_a_cluster_is_reproduced_without_it(cluster, millet):
    arguments = ("--dataset", "millet", "--target", "yield_t_ha", "--model", "millet", "--json")
    trained = json.loads(invoke(".", "train", *arguments, "--cluster", cluster.address).stdout)
    again = yieldledger_ml.reproduce("millet")
    assert (again.files, again.retrained_hash) == ([], trained["hash"])


@pytest.mark.parametrize(("spoilt", "named"), [(sum, "data that a worker"), ([1, 2], "task")])
def test_a_worker_refuses_what_changed_on_the_way(cluster, monkeypatch, spoilt, named):
    packed = sending.Parcel.of

    def damaged(value):
        parcel = packed(value)
        return replace(parcel, content=parcel.content + b" ") if value == spoilt else parcel

    with on_cluster(cluster.address) as mapper:
        assert list(mapper(sum, [[1, 2], [3]])) == [3, 3]
        monkeypatch.setattr(sending.Parcel, "of", damaged)
        with pytest.raises(VerificationError, match=named):
            list(mapper(sum, [[1, 2]]))


def test_a_worker_with_other_libraries_is_refused(cluster, monkeypatch):
    ours = sending.libraries() | {"xgboost": "0.1"}
    monkeypatch.setattr(sending, "libraries", lambda: ours)
    with on_cluster(cluster.address) as mapper, pytest.raises(InputError, match="has xgboost"):
        list(mapper(abs, [-1]))


def test_a_tasks_own_error_is_its_own_and_no_lost_scheduler(cluster, tmp_path):
    with on_cluster(cluster.address) as mapper:
        with pytest.raises(FileNotFoundError, match="absent"):
            list(mapper(os.stat, [tmp_path / "absent"]))
        assert list(mapper(abs, [-1])) == [1]


@pytest.mark.parametrize("lacking", ["scheduler", "worker"])
def test_a_process_without_yieldledger_is_named(tmp_path, lacking):
    (tmp_path / "yieldledger_ml.py").write_text("raise ModuleNotFoundError('No yieldledger_ml')")
    bare = {"PYTHONPATH": str(tmp_path)}
    with Cluster(tmp_path, env=bare if lacking == "scheduler" else {}) as started:
        started.env = bare if lacking == "worker" else {}
        started.add_worker()
        with on_cluster(started.address) as mapper, pytest.raises(InputError, match="pip install"):
            list(mapper(abs, [-1]))


def test_no_worker_and_a_lost_scheduler_end_the_run(tmp_path):
    with Cluster(tmp_path) as empty, on_cluster(empty.address, patience=1) as mapper:
        with pytest.raises(UnreachableError, match="no worker"):
            list(mapper(abs, [-1]))
        empty.scheduler.kill()
        with pytest.raises(UnreachableError, match="lost"):
            list(mapper(abs, [-1]))


def test_a_tls_scheduler_answers_only_with_dasks_tls_settings(tmp_path):
    import dask

    temporary = distributed.Security.temporary()
    (pem := tmp_path / "dask.pem").write_text(temporary.tls_client_key + temporary.tls_client_cert)
    roles = ("client", "scheduler", "worker")
    settings = {f"distributed.comm.tls.{role}.cert": str(pem) for role in roles}
    settings["distributed.comm.tls.ca_file"] = str(pem)
    env = {"DASK_" + name.upper().replace(".", "__"): path for name, path in settings.items()}
    with Cluster(tmp_path, "tls", env) as secured:
        with pytest.raises(UnreachableError), on_cluster(secured.address, patience=1):
            pass
        with (
            dask.config.set(settings),
            on_cluster(secured.address, patience=1.5) as mapper,
            pytest.raises(UnreachableError, match="no worker"),
        ):
            list(mapper(abs, [-1]))


@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_a_scheduler_that_is_down_is_named_and_its_client_closed(monkeypatch, protocol):
    clients, start = [], distributed.Client.start

    def recorded(client, **options):
        clients.append(client)
        start(client, **options)

    monkeypatch.setattr(distributed.Client, "start", recorded)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"{protocol}://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=address), on_cluster(address, patience=0.5):
            pass
    assert [client.status for client in clients] == ["closed"]


@pytest.mark.parametrize("address", ["", "scheduler", "tcp://"])
def test_an_address_must_say_how_to_connect(address):
    with pytest.raises(InputError, match="not the address"), on_cluster(address):
        pass
