"""Two replicas on a local Ray cluster, which listens on the loopback interface only."""

import os
import socket
import sys

import psutil
import pytest

from tests.server.running import REQUEST, Client, model_settings, text_of, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    assert "ray" not in sys.modules, "Ray reads these variables when it is imported"
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Without this file Ray asks cloud providers' metadata services where it is, statistics or not.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    import ray
    from ray import serve

    from speculative_llama.server.cluster import application

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = model_settings(replicas=2, corpus_folder=str(tmp_path / "corpora"))
    ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=100 * 2**20)
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(application(settings))
        with Client(f"http://127.0.0.1:{port}") as client:
            yield client
    finally:
        serve.shutdown()
        ray.shutdown()


def acceptance_by_replica(client, text, replacing=False):
    """Asks until two replicas have answered. While one is replaced, Ray may fail a request."""
    accepted = {}

    def ask():
        response = client.post("/v1/completions", json=REQUEST)
        assert response.status_code == 200 or replacing, response.text
        if response.status_code == 200:
            assert text_of(response.json()) == text
            accepted[response.headers["X-Replica"]] = response.json()["timings"]["draft_n_accepted"]
        return len(accepted) == 2

    wait_until(ask, 300)
    return accepted


def kill(deployment):
    """One of this cluster's own processes, as a crash would end it."""
    title = f"ray::ServeReplica:default:{deployment}"
    ours = psutil.Process(os.getpid()).children(recursive=True)
    next(process for process in ours if title in "".join(process.cmdline())).kill()


def test_a_corpus_and_its_removal_reach_every_replica(cluster, tmp_path):
    text = text_of(cluster.complete())
    assert "".join(map(text_of, cluster.chunks())) == text
    before = acceptance_by_replica(cluster, text)
    [without] = set(before.values())

    assert cluster.add("docs", [REQUEST["prompt"] + text])["success"]
    assert cluster.add("docs", ["again"])["message"].startswith("there is already")
    [index] = (tmp_path / "corpora").glob("*.index")
    with_corpus = cluster.accepted(corpus_ids=["docs"])
    assert with_corpus > without + 10
    wait_until(lambda: acceptance_by_replica(cluster, text) == dict.fromkeys(before, with_corpus))

    kill("Model")
    after = acceptance_by_replica(cluster, text, replacing=True)
    assert len(after.keys() - before.keys()) == 1
    assert set(after.values()) == {with_corpus}

    kill("Registry")
    assert cluster.accepted() == with_corpus
    wait_until(lambda: cluster.get("/list_external_corpora").status_code == 200, 300)
    assert list((tmp_path / "corpora").glob("*.index")) == [index]

    assert cluster.remove("docs")["success"]
    wait_until(lambda: acceptance_by_replica(cluster, text) == dict.fromkeys(after, without))
    print(f"accepted: {without} without the corpus, {with_corpus} with it")
