import os

import numpy as np
import pytest

from capsnb import InputError

distributed = pytest.importorskip("distributed")


def test_local_workers_give_the_serial_results(open_study):
    spread, serial = open_study("spread", seeds=2), open_study("serial", seeds=2)
    spread.gather(workers=2)
    assert not spread.pending(weights=True)
    for a, b in zip(spread.runs("core"), serial.runs("core"), strict=True):
        np.testing.assert_allclose(a.test.scores, b.test.scores, atol=1e-3)


def test_a_dead_worker_loses_only_the_current_epoch(open_study, tmp_path):
    log = tmp_path / "epochs"

    def die_once_in_the_second_epoch():
        import time

        from capsnb.training.feed import Feed

        batches = Feed.training_batches

        def logged(feed, epoch):
            with log.open("a") as file:
                file.write(str(epoch))
            if log.read_text() == "01":
                time.sleep(2)  # the checkpoint is on its way to the store
                os._exit(1)
            return batches(feed, epoch)

        Feed.training_batches = logged

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        with distributed.Client(cluster) as client:
            client.register_worker_callbacks(die_once_in_the_second_epoch)
        study = open_study()
        study.gather(scheduler=cluster.scheduler_address)
    assert log.read_text() == "011"
    assert len(study.runs("core")[0].history["loss"]) == 2


def test_workers_and_a_scheduler_together_are_refused(open_study):
    with pytest.raises(InputError, match="not both"):
        open_study().gather(workers=2, scheduler="tcp://127.0.0.1:1")
