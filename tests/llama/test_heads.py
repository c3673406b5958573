"""`auto` takes a head that lies beside its model."""

import shutil

import pytest

from speculative_llama import SpeculativeLlama
from tests.llama.setups import EXACT_CACHE, greedy, text_of
from tests.models import model_path
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, speculative


def load(folder, model, heads, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(model_path(model), folder / "Model-4B-Q4_K_M.gguf")
    for name, head in heads.items():
        shutil.copy(model_path(head), folder / name)
    settings |= SETTINGS | EXACT_CACHE
    return SpeculativeLlama(folder / "Model-4B-Q4_K_M.gguf", cost_profile=PROFILE, **settings)


@pytest.mark.parametrize(
    ("model", "head", "folder", "name", "kind"),
    [
        ("hybrid", "mtp-head", "models", "mtp-Model-4B-Q8_0.gguf", "draft-mtp"),
        ("dense", "eagle3", "models", "eagle3-model-4b.gguf", "draft-eagle3"),
        ("dense", "dflash", "snapshots/0123", "dflash-head.gguf", "draft-dflash"),
    ],
)
def test_a_head_is_found(tmp_path, model, head, folder, name, kind):
    llm = load(tmp_path / folder, model, {name: head})
    assert kind in llm.speculative_info.kinds
    assert text_of(greedy(llm)) == text_of(greedy(speculative(model, "none", **EXACT_CACHE)))
    assert_speculated(llm.speculative_stats)


@pytest.mark.parametrize(
    ("heads", "settings"),
    [
        ({"eagle3-Model-4B-Coder-Q8_0.gguf": "eagle3"}, {}),
        ({"eagle3-Model-4B.gguf": "eagle3"}, {"speculative": "suffix"}),
        ({"mtp-Model-4B.gguf": "mtp-head"}, {}),
    ],
    ids=["of-another-model", "not-auto", "unfit"],
)
def test_any_other_is_left(tmp_path, heads, settings):
    assert set(load(tmp_path, "dense", heads, **settings).speculative_info.kinds) <= {
        "auto",
        "suffix",
    }


@pytest.mark.parametrize("share", [0, 0.01, 0.9])
@isolated
def test_a_head_that_is_half_downloaded_is_left(tmp_path, share):
    shutil.copy(model_path("eagle3"), head := tmp_path / "eagle3-Model-4B.gguf")
    head.write_bytes(head.read_bytes()[: int(share * head.stat().st_size)])
    llm = load(tmp_path, "dense", {})
    assert llm.speculative_info.kinds == ("auto", "suffix") and text_of(greedy(llm))
