"""Streams that are read at once each continue their own text."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_cpp import LlamaGrammar
from llama_cpp.llama_chat_format import Llava15ChatHandler

from speculative_llama import BusyError
from tests.llama.setups import PROMPT, Setup, assert_same, every_setup, greedy, reference, totals
from tests.llama.test_methods import picture
from tests.models import model_path
from tests.support import assert_speculated, isolated


def streams(llm):
    letters = LlamaGrammar.from_string("root ::= [a-m]+ [n-z]{90}", verbose=False)
    yield greedy(llm, PROMPT, 90, stream=True, logprobs=2, stop="sphinx.fjordX")
    yield llm("other", max_tokens=90, seed=3, stream=True)
    yield greedy(llm, PROMPT[:20], 90, stream=True, grammar=letters)


@every_setup
@isolated
def test_streams_on_one_thread_take_turns(setup):
    llm, alone = setup.load(logits_all=True), setup.load(logits_all=True)
    columns = zip(*itertools.zip_longest(*streams(llm)), strict=True)
    assert_same([[*filter(None, chunks)] for chunks in columns], [*map(list, streams(alone))])
    assert_speculated(totals(llm))


@isolated
def test_threads_stream_from_one_object():
    llm, plain, barrier = Setup("dense").load(), reference("dense"), threading.Barrier(4)

    def read(prompt):
        stream = greedy(llm, prompt, stream=True)
        first = next(stream)
        barrier.wait()
        return [first, *stream]

    prompts = [PROMPT[start:] for start in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(read, prompts))
    assert_same(replies, [list(greedy(plain, prompt, stream=True)) for prompt in prompts])


@isolated
def test_a_stream_keeps_its_image_if_a_call_comes_before_its_first_chunk():
    llm = Setup("dense").load()
    llm.chat_handler = Llava15ChatHandler(model_path("dense-mmproj"), verbose=False)
    options = {"temperature": 0, "max_tokens": 40, "stream": True}
    messages = [{"role": "user", "content": [picture(b"\0"), {"type": "text", "text": "Hi"}]}]
    expected = list(llm.create_chat_completion(messages, **options))
    stream = llm.create_chat_completion(messages, **options)
    greedy(llm, "other")
    assert_same(list(stream), expected)


def test_a_stream_that_is_dropped_or_finished_is_not_saved(monkeypatch):
    llm = Setup("dense").load()
    monkeypatch.setattr(llm._decoder, "bookmark", lambda: pytest.fail("saved"))
    next(greedy(llm, stream=True))
    finished = greedy(llm, stream=True)
    assert next(chunk for chunk in finished if chunk["choices"][0]["finish_reason"])
    greedy(llm)


def test_generate_is_refused_once_its_text_is_gone():
    llm = Setup("dense").load()
    tokens = llm.generate([1, 50])
    next(tokens)
    greedy(llm)
    with pytest.raises(BusyError, match="another text"):
        next(tokens)
