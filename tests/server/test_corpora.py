import json
import os
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.cli.command import COMMAND, succeeds
from tests.models import model_path
from tests.server.running import REQUEST, running, text_of, wait_until

INDEXER = "speculative_llama.server.indexer"


def test_a_corpus_drafts_from_its_addition_to_its_removal(server):
    alone = server.complete()
    without, document = alone["timings"]["draft_n_accepted"], REQUEST["prompt"] + text_of(alone)
    reply = server.add("../docs", [document])
    assert reply.pop("message")
    assert reply == {"success": True, "corpus_id": "../docs", "loaded_token_count": len(document)}
    assert server.corpora() == {"../docs": len(document)}
    assert "already" in server.add("../docs", ["again"])["message"]

    assert text_of(server.complete()) == text_of(alone)
    assert server.accepted() == server.accepted(corpus_ids=["../docs"]) > without + 10
    assert server.accepted(corpus_ids=[]) == without

    # No request comes between these two, and the id now means other text.
    assert server.remove("../docs")["success"]
    assert server.add("../docs", ["0123456789"])["success"]
    assert server.accepted() < without + 5
    assert server.remove("../docs")["success"]
    assert server.accepted() == without
    assert not server.remove("../docs")["success"]


def test_generation_goes_on_while_a_corpus_is_indexed(server):
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(server.add, None, ["Some text."])
        [indexer] = wait_until(lambda: indexers(server))
        indexer.suspend()
        try:
            assert server.accepted() > 0
            assert not adding.done()
        finally:
            indexer.resume()
    assert server.corpora() == {adding.result()["corpus_id"]: 10}


def indexers(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if child.cmdline()[-1:] == [INDEXER]]


def test_file_path_stays_inside_the_named_folder(server, sources, tmp_path):
    outside = tmp_path / "secret.txt"
    outside.write_text("secret")
    (sources / "link.txt").symlink_to(outside)
    (sources / "linked").symlink_to(tmp_path)
    (sources / "folder").mkdir()
    (sources / "folder" / "link.txt").symlink_to(outside)
    os.mkfifo(sources / "pipe")
    paths = [outside, os.path.relpath(outside, sources), "link.txt", "linked/secret.txt"]
    messages = {server.add("x", file_path=str(path))["message"] for path in paths}
    assert messages == {server.add("x", file_path=str(tmp_path / "absent"))["message"]}
    for path in ("folder", "pipe", outside):
        assert "corpus_source_folder" in server.add("x", file_path=str(path))["message"]
    assert not server.add("x", file_path="a\0b")["success"]
    assert not server.add("x", file_path="x" * 5000)["success"]
    assert server.corpora() == {}


def test_limits_and_failures_leave_the_other_corpora(server, sources):
    (sources / "good.jsonl").write_text('"one"\n"four"\n')
    (sources / "bad.jsonl").write_text('"one"\ntwo\n')
    (sources / "large.txt").write_text("x" * 200_001)
    assert server.add("good", file_path=str(sources / "good.jsonl"))["loaded_token_count"] == 7
    for fields, cause in [
        ({"file_path": "bad.jsonl"}, "line 2"),
        ({"file_path": "large.txt"}, "max_corpus_bytes"),
        ({"documents": ["x" * 49_994]}, "max_corpus_tokens"),
        ({"documents": [""]}, "no text"),
        ({"documents": "text"}, "documents"),
        ({"documents": ["text"], "file_path": "good.jsonl"}, "either"),
        ({}, "either"),
    ]:
        assert cause in server.add("next", **fields)["message"]
    assert not server.add("x" * 257, ["text"])["success"]
    assert server.corpora() == {"good": 7}


def test_corpora_named_at_start_or_kept_in_a_folder_are_there_after_a_restart(server, tmp_path):
    alone = server.complete()
    text, index, folder = tmp_path / "notes.txt", tmp_path / "built.index", tmp_path / "kept"
    text.write_text("0123456789")
    succeeds([*COMMAND, "corpus", "build", "-m", model_path("dense"), "-o", index, text])

    settings = {"corpus_folder": folder, "max_corpora": 3}
    with running(**settings, corpus=[text, f"built={index}"]) as first:
        assert "corpus_source_folder" in first.add("x", file_path=str(text))["message"]
        assert first.add("../kept", [text_of(alone)])["success"]
        assert "max_corpora" in first.add("fourth", ["text"])["message"]
        assert first.corpora() == {"notes": 10, "built": 10, "../kept": 96}
        assert first.remove("built")["success"]
        first.process.kill()
    assert set(tmp_path.iterdir()) == {text, index, folder}

    with running(**settings, corpus_source_folder=tmp_path) as second:
        assert second.corpora() == {"../kept": 96}
        assert second.accepted() > alone["timings"]["draft_n_accepted"] + 10
        assert second.add("copy", file_path=index.name)["loaded_token_count"] == 10
        assert second.remove("../kept")["success"]
    assert list(json.loads((folder / "corpora.json").read_text())) == ["copy"]
    assert len(list(folder.glob("*.index"))) == 1

    with running(model="other-tokens", **settings) as other:
        assert other.corpora() == {} and "vocabulary" in other.log.read_text()
