"""Eight clients at once, some leaving in mid-stream, while corpora come and go."""

import collections
import contextlib
import itertools
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.server.running import REQUEST, Client, running, text_of
from tests.support import plain

REQUESTS = [{"prompt": f"Question {seed} " * (1 + seed), "seed": seed} for seed in range(12)]


def converse(url, seed, expected, stop):
    chance, tally = random.Random(seed), collections.Counter()
    with Client(url) as client:
        while not stop.is_set() or len(tally) < 3:
            index = chance.randrange(len(REQUESTS))
            fields = REQUESTS[index] | {
                "cache_salt": chance.choice([None, f"client {seed}", str(chance.random())]),
                "speculative": chance.choice([None, None, None, "none", "ngram-simple"]),
            }
            manner = ("whole", "streamed", "dropped")[(seed + tally.total()) % 3]
            if manner == "whole":
                assert text_of(client.complete(**fields)) == expected[index]
            elif manner == "streamed":
                assert "".join(map(text_of, client.chunks(**fields))) == expected[index]
            else:
                with contextlib.closing(client.chunks(**fields, max_tokens=300)) as chunks:
                    start = itertools.islice(chunks, chance.randint(1, 30))
                    assert expected[index].startswith("".join(map(text_of, start)))
            tally[manner] += 1
    return tally


def churn(url, expected, stop):
    chance, tally = random.Random(0), collections.Counter()
    with Client(url) as client:
        while not stop.is_set() or not tally["removed"]:
            corpus_id = str(tally["added"] % 2)
            assert client.add(corpus_id, chance.choices(expected, k=200))["success"]
            tally["added"] += 1
            if (other := str(tally["added"] % 2)) in client.corpora():
                assert client.remove(other)["success"]
                tally["removed"] += 1
    return tally


def soak(server, seconds):
    """Returns the server's resident bytes and open files, once a second."""
    llm, stop, samples = plain("dense"), threading.Event(), []
    expected = [llm.reset() or text_of(llm(**REQUEST | fields)) for fields in REQUESTS]
    process = psutil.Process(server.process.pid)
    with ThreadPoolExecutor(9) as pool:
        clients = [pool.submit(converse, server.base_url, i, expected, stop) for i in range(8)]
        clients.append(pool.submit(churn, server.base_url, expected, stop))
        while len(samples) < seconds and not any(client.done() for client in clients):
            time.sleep(1)
            samples.append((process.memory_info().rss, process.num_fds()))
        stop.set()
        print(sum((client.result() for client in clients), collections.Counter()))
    drafted = server.metric("spec_decode_num_draft_tokens_total")
    assert 0 < server.metric("spec_decode_num_accepted_tokens_total") < drafted
    return samples


def test_a_short_soak(server):
    soak(server, 1)


@pytest.mark.slow
def test_five_minutes_leave_memory_flat():
    with running() as server:
        samples = soak(server, 300)
    minutes = [samples[start : start + 60] for start in range(0, 300, 60)]
    memory = [statistics.median(rss for rss, _ in minute) / 2**20 for minute in minutes]
    files = [statistics.median(count for _, count in minute) for minute in minutes]
    print("MiB by minute:", memory, "open files:", files)
    assert memory[-1] - memory[1] < 4
    assert files[-1] - files[1] < 8
