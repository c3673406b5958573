"""What `_compat` assumes of llama-cpp-python, and that nothing else assumes anything."""

import ast
import contextlib
import ctypes
import inspect

import llama_cpp
import pytest
from llama_cpp.server import app
from llama_cpp.server.model import LlamaProxy
from llama_cpp.server.settings import ModelSettings

from speculative_llama import ArgumentError, Predictor, Speculator, Vocabulary
from speculative_llama._compat import server
from speculative_llama._compat.llama import (
    Internals,
    chat_handler,
    grammar_text,
    hooked,
    only_formats_text,
)
from speculative_llama._compat.objects import Context, Model, library, sampler_pointer
from speculative_llama._compat.overrides import SCHEMA_PREFIX, overridden
from tests import support
from tests.models import model_path
from tests.support import PROFILE, PROMPT, SETTINGS, plain
from tools import ROOT


def private_names_in(source, names):
    """The private modules that it imports, and those of `names` that it takes from another."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("llama_cpp._"):
            yield node.module
        elif isinstance(node, ast.Attribute) and node.attr in names:
            yield node.attr


def test_no_other_folder_names_a_private_part():
    llm = plain("dense")
    owners = [llm, llm._model, llm._ctx, llama_cpp.llama_cpp, llama_cpp]
    names = {n for owner in owners for n in dir(owner) if n.startswith("_") and n[1] != "_"}
    names -= {"_model", "_internals"}  # which are attributes of ours too
    assert list(private_names_in("from llama_cpp._utils import x; x._ctx", names)) == [
        "llama_cpp._utils",
        "_ctx",
    ]
    found = {
        (path.name, name)
        for path in (ROOT / "bindings").rglob("*.py")
        if path.parent.name != "_compat"
        for name in private_names_in(path.read_text(), names)
    }
    assert found == set()


def test_the_hooks_come_in_the_order_of_loading():
    events = []
    names = inspect.signature(hooked).parameters

    @hooked(**{name: lambda *_, name=name: events.append(name) for name in names})
    class Watched(llama_cpp.Llama):
        pass

    llm = Watched(model_path("dense"), **SETTINGS)
    assert [*dict.fromkeys(events), "adapter_refused"] == list(names)
    for use in (llm.save_state, lambda: llm.ctx, lambda: llm.eval(PROMPT)):
        events.clear()
        use()
        assert "context_wanted" in events


def test_the_private_fields_mean_what_we_take_them_for():
    llm = plain("dense", logits_all=True, seed=7)
    internals, closed = Internals(llm), []
    assert (internals.logits_all, internals.seed, internals.requires_eval) == (True, 7, True)
    llm.eval(PROMPT)
    assert not internals.requires_eval and internals.sampler is None
    force = [lambda _, logits: logits + 1e4 * (range(len(logits)) == logits * 0 + 42)]
    internals.sampler = internals.make_sampler(temp=0, logits_processor=force)
    assert llm.sample() == 42 and sampler_pointer(internals.sampler) == internals.sampler.sampler
    assert internals.context().pointer == llm.ctx
    internals.resources.callback(closed.append, "object")
    llm.close()
    assert closed == ["object"]


@pytest.mark.parametrize("kind", [Model, Context])
def test_a_callback_comes_before_the_object_is_freed(kind):
    wrapped, seen = kind.of(plain_llm := plain("dense", n_batch=64)), []
    assert Context.of(plain_llm).params.n_batch == 64
    assert Context.of(plain_llm).model.params.n_gpu_layers == 0
    wrapped.before_closing(lambda: seen.append(bool(wrapped.pointer)))
    plain_llm.close()
    assert seen == [True]
    with pytest.raises(ArgumentError, match="closed"):
        kind.of(wrapped)


def test_the_library():
    assert ctypes.CDLL(library._name).llama_print_system_info


def test_the_overrides_hold_only_where_they_are_asked_for():
    def converted():
        return grammar_text(llama_cpp.LlamaGrammar.from_json_schema('{"type": "null"}'))

    with overridden():
        assert converted().startswith(SCHEMA_PREFIX)
    assert "root ::=" in converted()


@pytest.mark.parametrize(
    ("name", "expected"), [(None, True), ("chatml", True), ("chatml-function-calling", False)]
)
def test_the_handlers_that_only_format_text(name, expected):
    assert only_formats_text(chat_handler(plain("dense", chat_format=name))) is expected


def test_the_server_uses_the_names_that_we_replace():
    replaced = {"FastAPI", "CORSMiddleware", "router", "set_llama_proxy", "os"}
    assert replaced <= set(app.create_app.__code__.co_names)

    class Mine(llama_cpp.Llama):
        def __init__(self, *args, extra, **kwargs):
            self.extra = extra
            super().__init__(*args, **kwargs)

    settings = ModelSettings(model=model_path("dense"), use_mlock=False, **SETTINGS)
    assert server.load_model(settings, Mine, extra=1).extra == 1
    assert server.current_settings(LlamaProxy([settings])) is settings


@pytest.mark.parametrize("form", [lambda llm: llm, lambda llm: llm.ctx], ids=["Llama", "pointer"])
def test_a_speculator_takes_public_forms(form):
    llm, chain, tokens = plain("dense"), support.sampler(seed=1), []
    with Speculator(form(llm), "suffix", profile=PROFILE) as speculator:
        speculator.eval(PROMPT)
        for _ in range(120):
            tokens.append(speculator.sample(chain.sampler))
            speculator.eval(tokens[-1:])
        support.assert_speculated(speculator.stats())
    assert tokens == support.plain_tokens("dense", 120, seed=1)


@pytest.mark.parametrize("form", [lambda llm: llm, lambda llm: llm.model, Vocabulary])
def test_a_predictor_takes_public_forms(form):
    with contextlib.closing(plain("dense")) as llm, Predictor(form(llm)) as predictor:
        predictor.begin([10, 11, 12, 13, 14, 10, 11])
        assert predictor.step([12])[0][0] == 13
