import contextlib
from multiprocessing import resource_tracker

import llama_cpp
import psutil

from speculative_llama.bench.contenders import select_contenders
from speculative_llama.bench.generation import encode_prompt, time_generation
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.prompts import Prompt
from speculative_llama.bench.schedule import measure
from speculative_llama.model_settings import ModelSettings
from tools.smollm import smollm


def settings():
    return ModelSettings(str(smollm("135M", "Q8_0")), context=256, threads=1)


def test_contenders_take_turns_to_go_first_at_each_prompt_and_leave_no_process():
    prompts = [Prompt(str(n), "open", f"Count from {n} to 20.") for n in range(2)]
    contenders = select_contenders("prompt-lookup", has_draft_model=False)
    plan = Plan(settings(), contenders, prompts, max_tokens=3, repeats=2, flash_attention=True)
    resource_tracker.ensure_running()  # Python's own, for the progress bar's lock
    before = set(psutil.Process().children())
    runs, _ = measure(plan)
    firsts = [run.contender for run in runs[::2]]
    assert firsts == ["plain", "prompt-lookup", "prompt-lookup", "plain"]
    assert [run.prompt for run in runs[::2]] == [run.prompt for run in runs[1::2]] == prompts * 2
    assert {len(run.generation.tokens) for run in runs} == {3}
    assert set(psutil.Process().children()) <= before


def test_a_timed_generation_is_the_chat_answer_from_an_empty_context():
    question = "What is the capital of France?"
    with contextlib.closing(llama_cpp.Llama(**settings().llama_arguments())) as llm:
        chat = llm.create_chat_completion([{"role": "user", "content": question}], temperature=0)
        prompt = encode_prompt(llm, question)
        llama_cpp.llama_perf_context_reset(llm.ctx)
        generation = time_generation(llm, prompt, max_tokens=200)
        assert llama_cpp.llama_perf_context(llm.ctx).n_p_eval == len(prompt)
        assert len(prompt) == chat["usage"]["prompt_tokens"]
        assert generation.tokens[-1] == llm.token_eos()
    assert generation.request_seconds >= generation.first_token_seconds + generation.decode_seconds
    assert generation.text == chat["choices"][0]["message"]["content"]
