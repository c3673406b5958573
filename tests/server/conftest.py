import pytest

from tests.server.running import running


@pytest.fixture(scope="package")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="package")
def shared_server(sources):
    limits = {"max_body_bytes": 100_000, "max_corpus_bytes": 200_000, "max_corpus_tokens": 50_000}
    with running(corpus_source_folder=sources, max_corpora=3, **limits) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """A server with default privacy, small limits and no corpora."""
    yield shared_server
    for corpus_id in shared_server.corpora():
        shared_server.remove(corpus_id)
