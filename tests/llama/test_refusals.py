"""Nothing is silently off, and no pair of files can abort the constructor."""

import pytest

from speculative_llama import ArgumentError, FileError, IncompatibleError, SpeculativeLlama
from tests.models import model_path
from tests.support import isolated, needs_newer_host, speculative


@pytest.mark.parametrize(
    ("model", "kinds", "draft", "cause"),
    [
        ("dense", "draft-mtp", None, "needs MTP layers"),
        ("hybrid-mtp-stripped", "draft-mtp", None, "needs MTP layers"),
        ("hybrid", "draft-mtp", "dense-draft", "has no MTP layers"),
        ("hybrid", "draft-mtp", "mtp-head-narrow", "width"),
        ("hybrid", "auto", "mtp-head-narrow", "width"),
        ("hybrid", "draft-simple", "mtp-head", "choose draft-mtp"),
        ("dense", "auto", "mtp-head", "is for qwen35"),
        ("dense", "draft-simple", None, "needs a draft model"),
        ("dense", "draft-simple", "other-tokens", "other tokens"),
        ("dense", "auto", "missing-key", "lacks the key llama.block_count"),
        ("dense", "auto", "eagle3-narrow", "width"),
        ("dense", "auto", "dflash-deep", "reads layer"),
        ("swa", "auto", "eagle3", "hidden states of a gemma3"),
        ("dense", "draft-eagle3", "dflash", "choose draft-dflash"),
        ("dense", "draft-dspark", "dflash", "use draft-dflash"),
        pytest.param(
            "dense", "draft-dspark", "dflash2", "use draft-dflash2", marks=needs_newer_host
        ),
    ],
)
@isolated
def test_a_bad_pair_is_refused_with_its_cause(model, kinds, draft, cause):
    with pytest.raises(IncompatibleError, match=cause):
        speculative(model, kinds, draft)


@pytest.mark.parametrize(
    ("kinds", "draft", "options", "valid"),
    [
        ("ngram-simple", "dense-draft", {}, "add draft-simple"),
        ("none", "dense-draft", {}, "leave it out"),
        ("ngram_simple", None, {}, "kinds are auto, none, ngram-simple"),
        ("", None, {}, "kinds are auto"),
        (None, None, {}, "one string"),
        ("auto,ngram-mod", None, {}, "stands alone"),
        ("draft-simple,draft-mtp", "dense-draft", {}, "keep one"),
        ("auto", None, {"draft_nmax": 4}, "options are draft_n_max"),
        ("auto", None, {"ngram_simple_size_n": 4}, "is for ngram-simple.*take draft_n_max"),
        ("auto", None, {"draft_p_min": 0.5}, "is for draft-simple"),
        ("none", None, {"draft_n_max": 4}, "no options"),
        ("auto", None, {"draft_n_max": -1}, "from 0 to 1024"),
        ("auto", None, {"draft_n_max": 2.5}, "whole number"),
        ("auto", None, {"draft_n_max": "4x"}, "whole number"),
    ],
)
@isolated
def test_what_would_do_nothing_is_an_error_that_lists_what_is_valid(kinds, draft, options, valid):
    with pytest.raises(ArgumentError, match=valid):
        speculative("dense", kinds, draft, options)


@pytest.mark.parametrize("content", [None, b"", b"GGUF\x03\0\0\0", b"not a model"])
@isolated
def test_an_unreadable_draft_file_is_named(tmp_path, content):
    path = tmp_path / "draft.gguf"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(FileError, match=r"draft\.gguf"):
        SpeculativeLlama(model_path("dense"), draft_model_path=path, verbose=False)


@needs_newer_host
@isolated
def test_auto_passes_over_mtp_layers_that_the_file_only_announces():
    assert "draft-mtp" not in speculative("hybrid-mtp-stripped").speculative_info.kinds
    assert "draft-mtp" in speculative("hybrid-mtp").speculative_info.kinds
