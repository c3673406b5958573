"""One timed generation."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

import llama_cpp
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

# What `Llama.generate` takes by default, and the seed that every contender gets.
SAMPLING = {"top_k": 40, "top_p": 0.95, "min_p": 0.05}
SEED = 1


@dataclass(frozen=True)
class Task:
    """What a contender is asked for."""

    prompt: list[int]
    max_tokens: int
    temperature: float = 0
    # Whether we first drop what we learned from earlier tasks. Peers never do.
    forget: bool = False


@dataclass(frozen=True)
class Generation:
    """Decoding runs from the first token, which the prompt's pass gives, to the last."""

    # Empty from a server that tells only their text and their number.
    tokens: list[int]
    text: str
    # Tokens after the first, and the passes of the target model that gave them.
    decoded: int
    steps: int
    first_token_seconds: float
    decode_seconds: float
    # From the request to the whole answer, on the caller's clock.
    request_seconds: float

    @property
    def tokens_per_second(self) -> float:
        return self.decoded / self.decode_seconds


def encode_prompt(llm: llama_cpp.Llama, text: str) -> list[int]:
    """The tokens of a user's message in the model's chat template, or bare if it has none."""
    template = llm.metadata.get("tokenizer.chat_template")
    if template is None:
        return llm.tokenize(text.encode())
    eos, bos = (
        llm.detokenize([token], special=True).decode() if token >= 0 else ""
        for token in (llm.token_eos(), llm.token_bos())
    )
    chat = Jinja2ChatFormatter(template, eos, bos)(messages=[{"role": "user", "content": text}])
    return llm.tokenize(chat.prompt.encode(), add_bos=False, special=True)


def time_generation(
    llm: llama_cpp.Llama,
    prompt: list[int],
    max_tokens: int,
    temperature: float = 0,
    on_token: Callable[[int], None] = lambda _: None,
) -> Generation:
    """Generates from an empty context, and counts a step for each token after the first."""
    vocabulary = llama_cpp.llama_model_get_vocab(llm.model)
    assert vocabulary is not None
    tokens: list[int] = []
    times: list[float] = []
    llm.reset()  # type: ignore[no-untyped-call]
    llm.set_seed(SEED)
    start = time.perf_counter()
    with contextlib.closing(llm.generate(prompt, temp=temperature)) as stream:
        for token in stream:
            times.append(time.perf_counter())
            tokens.append(token)
            on_token(token)
            if len(tokens) == max_tokens or llama_cpp.llama_vocab_is_eog(vocabulary, token):
                break
    end = time.perf_counter()
    return Generation(
        tokens=tokens,
        text=llm.detokenize(tokens).decode(errors="replace"),
        decoded=len(tokens) - 1,
        steps=len(tokens) - 1,
        first_token_seconds=times[0] - start,
        decode_seconds=times[-1] - times[0],
        request_seconds=end - start,
    )
