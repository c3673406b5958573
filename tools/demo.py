"""Runs one editing task with Llama and with SpeculativeLlama, and compares their speeds."""

import codecs
import contextlib

from llama_cpp import Llama

from speculative_llama.bench.generation import Generation, encode_prompt, time_generation
from speculative_llama.cli import terminal
from speculative_llama.model_settings import ModelSettings
from tools.smollm import smollm

INSTRUCTION = "Rename the class Basket to Cart in this code, and show the updated code."
CODE = '''\
```python
class Basket:
    """The things that a customer is about to buy."""

    def __init__(self, prices):
        self.prices = prices
        self.counts = {}

    def add(self, name, count=1):
        if name not in self.prices:
            raise KeyError(f"we do not sell {name}")
        self.counts[name] = self.counts.get(name, 0) + count

    def remove(self, name):
        del self.counts[name]

    def total(self, discount=0.0):
        full = sum(self.prices[name] * count for name, count in self.counts.items())
        return round(full * (1 - discount), 2)


basket = Basket({"tea": 3.20, "bread": 2.45})
basket.add("tea", 2)
print(basket.total(discount=0.1))
```'''
PROMPT = f"{CODE}\n\n{INSTRUCTION}"
MAX_TOKENS = 256


def _perform(llm: Llama, title: str) -> Generation:
    terminal.write(f"\n--- {title} ---\n")
    # Whichever model runs first would otherwise pay for reading the weights from disk.
    time_generation(llm, encode_prompt(llm, "Say hello."), max_tokens=4)
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    generation = time_generation(
        llm,
        encode_prompt(llm, PROMPT),
        MAX_TOKENS,
        on_token=lambda token: terminal.write(decoder.decode(llm.detokenize([token]))),
    )
    terminal.write("\n")
    return generation


def _compared(one: Generation, other: Generation) -> str:
    n_same = Llama.longest_token_prefix(one.tokens, other.tokens)
    return "yes" if one.tokens == other.tokens else f"the first {n_same}"


def main() -> None:
    settings = ModelSettings(str(smollm("360M", "Q8_0")), context=1024)
    print(f"The task: {INSTRUCTION}\n\n{CODE}")
    with contextlib.closing(Llama(**settings.llama_arguments())) as plain_llm:
        plain = _perform(plain_llm, "Llama")
    with contextlib.closing(settings.load_speculative()) as llm:
        speculative = _perform(llm, "SpeculativeLlama")
        stats, llm.speculative = llm.speculative_stats, "none"
        llm.reset()
        unguessed = time_generation(llm, encode_prompt(llm, PROMPT), MAX_TOKENS)
    print(
        f"\nLlama             {plain.tokens_per_second:.1f} tokens/s"
        f"\nSpeculativeLlama  {speculative.tokens_per_second:.1f} tokens/s"
        f"\nSpeed-up          {speculative.tokens_per_second / plain.tokens_per_second:.2f}x"
        f"\nAccepted          {stats.accepted} of {stats.drafted} drafted tokens"
        f" ({stats.acceptance_rate:.0%})"
        f"\nSame tokens as with drafting off: {_compared(speculative, unguessed)}"
        f"\nSame tokens as Llama:             {_compared(speculative, plain)}"
    )
    if speculative.tokens != plain.tokens:
        print(
            "Our kernel adds numbers in another order than llama.cpp's, so where two tokens are "
            "almost equally likely, it can pick the other one. See docs/kernel.md."
        )


if __name__ == "__main__":
    main()
