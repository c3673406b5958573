"""A model's greedy answers to many prompts, several at a time, for a prior in its own words."""

import contextlib
import itertools
from collections.abc import Generator, Iterable

import llama_cpp
import numpy as np

from speculative_llama._compat.objects import Context, Model
from speculative_llama.errors import DecodeError

_N_AT_ONCE = 16
_MOST_PROMPT = 320
_MOST_ANSWER = 192


def answers(llm: llama_cpp.Llama, prompts: Iterable[list[int]]) -> Generator[list[int]]:
    """In no particular order. A long prompt loses its start."""
    params = llama_cpp.llama_context_params.from_buffer_copy(llm.context_params)
    params.n_seq_max, params.kv_unified, params.n_rs_seq = _N_AT_ONCE, False, 0
    params.n_ctx = params.n_batch = _N_AT_ONCE * (_MOST_PROMPT + _MOST_ANSWER)
    params.n_ubatch, params.n_outputs_max = 512, _N_AT_ONCE
    model, waiting = Model.of(llm), iter(prompts)
    with contextlib.closing(Context.make(model, params, llm.verbose)) as context:
        while wave := [prompt[-_MOST_PROMPT:] for prompt in itertools.islice(waiting, _N_AT_ONCE)]:
            yield from _answer_together(context, dict(enumerate(wave)), llm.n_vocab())


def _answer_together(
    context: Context, unread: dict[int, list[int]], n_vocab: int
) -> Generator[list[int]]:
    memory = llama_cpp.llama_get_memory(context.pointer)
    assert memory is not None
    llama_cpp.llama_memory_clear(memory, False)
    outputs: dict[int, list[int]] = {seq: [] for seq in unread}
    while unread:
        rows = [
            (token, llama_cpp.llama_memory_seq_pos_max(memory, seq) + i, seq, i == len(tokens))
            for seq, tokens in unread.items()
            for i, token in enumerate(tokens, 1)
        ]
        _decode(context, rows)
        unread = {}
        for row, (_, _, seq, is_last) in enumerate(rows):
            if is_last:
                logits = llama_cpp.llama_get_logits_ith(context.pointer, row)
                token = int(np.ctypeslib.as_array(logits, (n_vocab,)).argmax())
                outputs[seq].append(token)
                is_end = llama_cpp.llama_vocab_is_eog(context.model.vocab, token)
                if is_end or len(outputs[seq]) == _MOST_ANSWER:
                    yield outputs[seq]
                else:
                    unread[seq] = [token]


def _decode(context: Context, rows: list[tuple[int, int, int, bool]]) -> None:
    """A row is a token, its position, its sequence and whether it needs logits."""
    batch = llama_cpp.llama_batch_init(len(rows), 0, 1)
    try:
        batch.n_tokens = len(rows)
        for i, row in enumerate(rows):
            batch.token[i], batch.pos[i], batch.seq_id[i][0], batch.logits[i] = row
            batch.n_seq_id[i] = 1
        if status := llama_cpp.llama_decode(context.pointer, batch):
            raise DecodeError(f"llama.cpp could not decode a batch (status {status}); free memory")
    finally:
        llama_cpp.llama_batch_free(batch)
