"""Times single decodes of a loaded model, whole or by operation."""

import collections
import ctypes
import pydoc_data.topics
import time

import llama_cpp
from llama_cpp._internals import LlamaBatch, LlamaContext
from llama_cpp._utils import suppress_stdout_stderr

# Real text, since a mixture's cost depends on how many experts its tokens have in common.
_TEXT = " ".join(" ".join(pydoc_data.topics.topics.values()).split()).encode()


class Stepper:
    """A context of its own, like the model's but for `fields`."""

    def __init__(self, llm: llama_cpp.Llama, **fields: object) -> None:
        params = llama_cpp.llama_context_params.from_buffer_copy(llm.context_params)
        for field, value in fields.items():
            setattr(params, field, value)
        with suppress_stdout_stderr(disable=False):
            self._context = LlamaContext(model=llm._model, params=params, verbose=False)
        self._batch = LlamaBatch(n_tokens=params.n_batch, embd=0, n_seq_max=1)
        self._tokens = llm.tokenize(_TEXT[: 8 * llm.n_ctx()])
        self._position = 0

    def prompt_ms(self, n_tokens: int) -> float:
        """Starts again with a prompt, after which all steps follow."""
        self._context.kv_cache_clear()
        self._position, size = n_tokens, self._context.params.n_batch
        starts = range(0, n_tokens, size)
        return sum(self._decode_ms(start, min(size, n_tokens - start), False) for start in starts)

    def step_ms(self, n_rows: int) -> float:
        """A recurrent state may not be able to go back, and then each step follows the last."""
        elapsed = self._decode_ms(self._position, n_rows, True)
        if not llama_cpp.llama_memory_seq_rm(self._context.memory, 0, self._position, -1):
            self._position += n_rows
        return elapsed

    def cache_bytes(self) -> int:
        return llama_cpp.llama_state_seq_get_size(self._context.ctx, 0)

    def _decode_ms(self, position: int, n_tokens: int, all_logits: bool) -> float:
        self._batch.set_batch(self._tokens[position : position + n_tokens], position, all_logits)
        start = time.perf_counter()
        self._context.decode(self._batch)
        llama_cpp.llama_synchronize(self._context.ctx)
        return 1000 * (time.perf_counter() - start)


class Profiler(Stepper):
    """Runs a node at a time, which adds some microseconds to each."""

    def __init__(self, llm: llama_cpp.Llama, **fields: object) -> None:
        text_of = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)
        self._operation = text_of(("ggml_op_desc", llama_cpp.llama_cpp._lib))
        self._name = text_of(("ggml_get_name", llama_cpp.llama_cpp._lib))
        self._start = 0.0
        self._ms: dict[str, float] = collections.defaultdict(float)
        self._callback = llama_cpp.ggml_backend_sched_eval_callback(self._observe)
        super().__init__(llm, cb_eval=self._callback, **fields)

    def ms_by_kind(self, n_rows: int) -> dict[str, float]:
        self._ms = collections.defaultdict(float)
        self.step_ms(n_rows)
        return dict(self._ms)

    def _observe(self, node: int, is_next: bool, _: object) -> bool:
        if is_next:
            self._start = time.perf_counter()
        else:
            elapsed = time.perf_counter() - self._start
            self._ms[self._kind(node)] += 1000 * elapsed
        return True

    def _kind(self, node: int) -> str:
        operation = self._operation(node).decode()
        if operation == "FLASH_ATTN_EXT" or self._name(node).startswith(b"kq"):
            return "attention"
        return {"MUL_MAT": "products", "MUL_MAT_ID": "experts"}.get(operation, operation.lower())
