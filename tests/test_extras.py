"""A light use of each extra. CI also runs this on the wheel, with the newest and the lowest dependencies."""

import subprocess
import sys

import pandas as pd


def test_a_notebook_runs_and_its_copy_can_be_served(crowdanom, tmp_path):
    done = crowdanom("reproduce", "--only", "00", "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(pd.read_csv(tmp_path / "metrics.csv")) and list(tmp_path.glob("demo/00*/figures/*.png"))
    subprocess.run([sys.executable, "-m", "jupyterlab", "--version"], check=True)


def test_a_cluster_scores_a_video(crowdanom, walkway, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        address = cluster.scheduler_address
        done = crowdanom("detect", walkway.model, walkway.video, "-o", tmp_path, "--scheduler", address)
    assert done.returncode == 0, done.stderr
    assert len(pd.read_csv(tmp_path / "cyclist" / "events.csv")) == 1
