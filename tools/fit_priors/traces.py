"""Records the evidence for each guess, and the token that came, with a tracing build."""

import os
import random
import sysconfig
from pathlib import Path

import speculative_llama
from speculative_llama.builds import cmake_build
from speculative_llama.upstream import llama_cpp_source
from tools import ROOT
from tools.fit_priors.prompts import grounded_prompt, own_prompts

FOLDER = ROOT / "build" / "fit_priors"
_TRACE = FOLDER / "current.trace"
_MAX_TOKENS = 128
# Cheap rows, so that the drafts are as wide as on any hardware.
_PROFILE = "1=100 2=101 3=102 4=105 5=115 6=125 8=150 16=260 32=480 draft=10"


def use_tracing_build() -> None:
    """Call it before the runtime is first used."""
    options = [
        f"-DSPECULATIVE_LLAMA_CPP_SOURCE={llama_cpp_source()}",
        f"-DSPECULATIVE_TRACE_FILE={_TRACE}",
    ]
    FOLDER.mkdir(parents=True, exist_ok=True)
    cmake_build(ROOT / "native", FOLDER / "native", "speculative", options)
    os.environ["SPECULATIVE_LIBRARY"] = str(FOLDER / "native" / "libspeculative.so")


def record(scenario: str, model: Path, draft_model: Path | None, threads: int) -> Path:
    """Runs the scenario, and returns its trace."""
    _TRACE.write_bytes(b"")
    llm = speculative_llama.SpeculativeLlama(
        model,
        speculative_options={"tree_branches": 16},
        draft_model_path=draft_model,
        cost_profile=_PROFILE,
        n_ctx=1024,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=True,
        verbose=False,
    )
    SCENARIOS[scenario](llm)
    return _TRACE.rename(FOLDER / f"{scenario}-{model.stem}{'-draft' if draft_model else ''}.trace")


def _answer(
    llm: speculative_llama.SpeculativeLlama,
    prompt: str,
    temperature: float = 0,
    prediction: str = "",
) -> str:
    messages = [{"role": "user", "content": prompt}]
    reply = llm.create_chat_completion(
        messages, temperature=temperature, max_tokens=_MAX_TOKENS, prediction=prediction
    )
    return reply["choices"][0]["message"]["content"] or ""


def _alone(llm: speculative_llama.SpeculativeLlama) -> None:
    """Each request knows of no other. Some answers become the material of another request."""
    llm.history_scope = None
    for index, prompt in enumerate(own_prompts()):
        answer = _answer(llm, prompt, 0.7 if index % 5 == 0 else 0)
        if index % 4 == 1:
            _answer(llm, grounded_prompt(answer, index // 4))


def _with_history(llm: speculative_llama.SpeculativeLlama) -> None:
    """New requests, and then some of them again: sampled answers are similar, greedy ones equal."""
    prompts = own_prompts()
    for prompt in prompts:
        _answer(llm, prompt)
    for index, prompt in enumerate(prompts[:20]):
        _answer(llm, prompt, 0.7 if index % 4 else 0)


def _with_corpus(llm: speculative_llama.SpeculativeLlama) -> None:
    """The corpus holds answers to half of the requests, and much that is unrelated."""
    llm.history_scope = None
    prompts = own_prompts()[:24]
    llm.corpora.add("answers", documents=[_answer(llm, prompt) for prompt in prompts[::2]])
    llm.corpora.add("manual", path=Path(sysconfig.get_path("stdlib"), "pydoc_data"))
    for index, prompt in enumerate(prompts):
        _answer(llm, prompt, 0.7 if index % 6 else 0)


def _with_prediction(llm: speculative_llama.SpeculativeLlama) -> None:
    """Most predictions are the answer with up to three edits. Some are another answer."""
    llm.history_scope, draw = None, random.Random(0)
    answers = {prompt: _answer(llm, prompt).split(" ") for prompt in own_prompts()}
    for prompt in [*answers] * 2:
        other = draw.choice([*answers.values()])
        words = list(other if draw.random() < 0.15 else answers[prompt])
        for _ in range(draw.choice([0, 0, 1, 1, 2, 3])):
            start, n_removed = draw.randint(0, len(words)), draw.choice([0, 1, 1, 3, 8])
            words[start : start + n_removed] = draw.choices(other, k=draw.choice([0, 1, 1, 3, 15]))
        _answer(llm, prompt, prediction=" ".join(words))


def _replay(llm: speculative_llama.SpeculativeLlama) -> None:
    """The predictor on Python source, with other source as its corpus and then without."""
    from speculative_llama.bench.replay import Step, play

    library = Path(sysconfig.get_path("stdlib"))
    llm.corpora.add("library", path=library / "asyncio")
    files = sorted((library / "multiprocessing").glob("*.py"))
    documents = [llm.tokenize(file.read_bytes())[:2000] for file in files]
    for corpora, part in ((llm.corpora, documents[::2]), (None, documents[1::2])):
        predictor = speculative_llama.Predictor(llm, max_branches=4, corpora=corpora)

        def begin(predictor: speculative_llama.Predictor = predictor) -> Step:
            predictor.begin()
            return predictor.step

        play(part, begin)


SCENARIOS = {
    "alone": _alone,
    "history": _with_history,
    "corpus": _with_corpus,
    "prediction": _with_prediction,
    "replay": _replay,
}
