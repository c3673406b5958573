"""What one client sent must not show in another's acceptance, or in its prompt's time."""

import pytest

from tests.server.running import running, text_of

LONG = {"prompt": "A secret that nobody else should be able to confirm."}


def traces(reply):
    return [reply["timings"][key] for key in ("cache_n", "draft_n", "draft_n_accepted")]


@pytest.mark.parametrize("kinds", ["auto", "ngram-mod", "ngram-map-k", "ngram-map-k4v"])
@pytest.mark.parametrize("salts", [(None, None), ("a", None), (None, "b"), ("a", "b")])
def test_one_clients_text_does_not_raise_anothers_acceptance(server, kinds, salts):
    first, second = (salt and f"{salt} {kinds} {salts}" for salt in salts)
    server.complete(speculative="none")
    alone = server.complete(**LONG, speculative=kinds, cache_salt=first)
    after = server.complete(**LONG, speculative=kinds, cache_salt=second)
    assert text_of(after) == text_of(alone)
    assert traces(after) == traces(alone)
    assert after["timings"]["cache_n"] == 0


@pytest.mark.parametrize("kinds", ["auto", "ngram-mod"])
def test_requests_with_one_salt_share_history_and_prefix(server, kinds):
    first, again = (server.complete(**LONG, speculative=kinds, cache_salt=kinds) for _ in "12")
    assert again["timings"]["draft_n_accepted"] > first["timings"]["draft_n_accepted"] + 10
    assert again["timings"]["cache_n"] > 0


def test_a_salts_history_outlasts_other_clients_requests(server):
    first = server.accepted(cache_salt="mine")
    server.complete(speculative="ngram-simple", cache_salt="theirs")
    server.complete()
    assert server.accepted(cache_salt="mine") > first + 10


def test_one_clients_seed_does_not_set_anothers(server):
    def unseeded_after_seeded():
        server.complete()
        return text_of(server.complete(seed=None))

    assert unseeded_after_seeded() != unseeded_after_seeded()


def test_the_operator_can_turn_sharing_on_and_a_salt_still_keeps_apart():
    with running(share_history=True, cache=True, speculative_options={"history_scopes": 2}) as on:
        alone = on.complete(**LONG, cache_salt="a")
        assert traces(on.complete(**LONG)) == traces(alone)
        assert traces(on.complete(**LONG, cache_salt="b")) == traces(alone)
        shared = on.complete(**LONG)
        assert shared["timings"]["draft_n_accepted"] > alone["timings"]["draft_n_accepted"] + 10
        assert shared["timings"]["cache_n"] > 0
        # Only two scopes are kept, and this one was the least recently used.
        assert traces(on.complete(**LONG, cache_salt="a")) == traces(alone)


def test_a_web_page_is_not_invited_to_call(server):
    asking = {"Origin": "http://page.invalid", "Access-Control-Request-Method": "POST"}
    response = server.options("/add_external_corpus", headers=asking)
    assert "access-control-allow-origin" not in response.headers
