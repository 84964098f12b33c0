import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from distributed import LocalCluster
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from pandas.testing import assert_frame_equal

from tailwatch import parallel
from tailwatch.errors import InputError
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BalancedSearchCV,
    BoostedTrees,
    four_treatments,
    nested_search,
    xgboost_candidates,
)
from tests.imbalanced.tables import skewed

LOOPBACK = "127.0.0.1"
# A worker that kills itself as it starts its nth fit, with that task and others in hand.
WORKER = f"""
import asyncio, itertools, os, sys
from distributed import Worker
from tailwatch.imbalanced import BoostedTrees

address, last_fit = sys.argv[1], int(sys.argv[2])
fit, fits = BoostedTrees.fit, itertools.count(1)
BoostedTrees.fit = lambda *a, **k: os._exit(9) if next(fits) == last_fit else fit(*a, **k)

async def serve():
    local = dict(host="{LOOPBACK}", dashboard=False, dashboard_address="{LOOPBACK}:0")
    async with Worker(address, nthreads=1, **local) as worker:
        print("ready", flush=True)
        await worker.finished()

asyncio.run(serve())
"""


@pytest.fixture
def scheduler():
    http = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with LocalCluster(
        n_workers=0, protocol="tcp", host=LOOPBACK, dashboard_address=None, scheduler_kwargs=http
    ) as cluster:
        yield cluster.scheduler_address


@contextmanager
def worker(address, last_fit=0):
    command = [sys.executable, "-c", WORKER, address, str(last_fit)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def test_workers_are_threads_that_run_at_once():
    meeting = threading.Barrier(3, timeout=30)
    with parallel.configure(3):
        arrivals = Parallel(prefer="threads")(delayed(meeting.wait)() for _ in range(3))
    assert sorted(arrivals) == [0, 1, 2]


def test_every_core_is_the_default():
    with parallel.configure():
        assert effective_n_jobs(None) == cpu_count()


def test_dask_is_not_imported_without_a_cluster():
    code = "import sys, tailwatch.parallel as p; p.configure(2); exit('distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_cluster_gives_identical_results_though_a_worker_dies_midway(scheduler):
    X, y = skewed()
    search = BalancedSearchCV(
        BoostedTrees(n_estimators=10),
        xgboost_candidates(3, seed=0),
        treatments=four_treatments(SMOGN(random_state=0), LDS()),
        cv=2,
    )
    with parallel.configure(1):
        here = nested_search(search, X, y, cv=2)
    with (
        worker(scheduler) as survivor,
        worker(scheduler, last_fit=5) as doomed,
        parallel.configure(cluster=scheduler),
    ):
        there = nested_search(search, X, y, cv=2)
        assert (survivor.poll(), doomed.poll()) == (None, 9)
        assert Parallel(prefer="threads")([delayed(os.getpid)()]) == [survivor.pid]
        with pytest.raises(InputError, match="must hold numbers"):
            Parallel(prefer="threads")([delayed(LDS().fit)(["text"])])
    assert_frame_equal(there.predictions, here.predictions, check_exact=True)
    assert_frame_equal(there.choices, here.choices, check_exact=True)


def test_losing_the_last_worker_stops_the_run(scheduler, monkeypatch):
    monkeypatch.setattr(parallel, "CLUSTER_WAIT_SECONDS", 2)
    with (
        worker(scheduler),
        parallel.configure(cluster=scheduler),
        pytest.raises(InputError, match="lost its last worker"),
    ):
        Parallel(prefer="threads")([delayed(os._exit)(9)])


def test_a_scheduler_without_workers_is_named(scheduler, monkeypatch):
    monkeypatch.setattr(parallel, "CLUSTER_WAIT_SECONDS", 2)
    with pytest.raises(InputError, match="has no workers"):
        parallel.configure(cluster=scheduler)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "CLUSTER_WAIT_SECONDS", 0.3)
    with socket.socket() as not_listening:
        not_listening.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{not_listening.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answers at '{address}'"):
            parallel.configure(cluster=address)


def test_a_missing_extra_is_named(scheduler, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"tailwatch\[cluster\]"):
            parallel.configure(cluster=scheduler)
