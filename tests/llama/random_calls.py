"""Seeded sequences of calls that are valid on `Llama`, and what an object answers to them."""

import itertools
import random

from llama_cpp import LlamaGrammar, LlamaRAMCache

from speculative_llama import SpeculativeLlama
from tests.llama.setups import Witness, forcing, text_of
from tests.models.language import CYCLE, CYCLE_TOKENS
from tests.support import logits
from tools.models.byte_vocabulary import EOS, FIRST_BYTE

GRAMMARS = ['root ::= [a-z.,]{5,30} ":"', 'root ::= ([a-m] [^a-m])+ "."', 'root ::= "fjord" | "x"']
SAMPLING = {
    "top_k": [0, 1, 3, 40],
    "top_p": [0.5, 0.9, 1],
    "min_p": [0, 0.2],
    "typical_p": [0.7, 1],
    "repeat_penalty": [1.05, 1.3],
    "frequency_penalty": [-0.1, 0.3],
    "presence_penalty": [0.5],
    "mirostat_mode": [1, 2],
}
# Room that a prompt leaves for calls which do not stop at the end of the context by themselves.
MARGIN = 60


def biasing(biases):
    def add(_, logits):
        logits[list(biases)] += list(biases.values())
        return logits

    return add


class Caller:
    """Two callers with one seed make the same calls for as long as they get the same answers."""

    def __init__(self, llm, seed):
        self.llm = llm
        self.rng = random.Random(f"calls {seed}")
        self.prompts = []
        self.states = []
        self.has_scopes = False
        self.first_kinds = getattr(llm, "speculative", None)

    def play(self):
        weights = {
            self.complete: 8,
            self.chat: 2,
            self.generate: 3,
            self.evaluate: 1,
            self.save: 2,
            self.load: 2,
            self.switch: 2,
            self.rescope: 1.5,
            self.cache: 0.5,
            self.llm.reset: 0.5,
        }
        middle = self.rng.choices(list(weights), list(weights.values()), k=self.rng.randint(1, 5))
        calls = [self.complete, *middle, self.complete]
        return [{call.__name__: call(), "text": self.llm._input_ids.tolist()} for call in calls]

    def sometimes(self, chance=0.2):
        return self.rng.random() < chance

    def words(self, most):
        start, text = self.rng.randrange(len(CYCLE)), CYCLE * 9
        letters = text[start : start + self.rng.randint(1, most)]
        return "".join(self.rng.choice("aé .x") if self.sometimes(0.03) else c for c in letters)

    def tokens(self, most):
        return [FIRST_BYTE + byte for byte in self.words(most).encode()]

    def prompt(self, margin):
        held, room = self.llm._input_ids.tolist() or [1], self.llm.n_ctx() - margin
        choices = [
            [1, *self.tokens(70)],
            [1, *self.tokens(70)],
            held,
            held + self.tokens(10),
            held[: max(1, len(held) - self.rng.randint(1, 9))] + self.tokens(2)[1:],
            self.rng.choice(self.prompts or [[1]]),
        ]
        crowded = [1, *CYCLE_TOKENS * 8][: room - self.rng.randrange(18)]
        self.prompts.append(crowded if self.sometimes(0.07) else self.rng.choice(choices)[:room])
        return self.prompts[-1]

    def sampling(self, temperature="temperature"):
        options = {key: self.rng.choice(of) for key, of in SAMPLING.items() if self.sometimes(0.15)}
        options[temperature] = self.rng.choice([0, 0, 0, 0.3, 0.8, 0.8, 1.3, -1])
        if self.sometimes(0.1):
            options["grammar"] = LlamaGrammar.from_string(self.rng.choice(GRAMMARS))
        return options

    def request(self):
        options = self.sampling() | {"max_tokens": self.rng.randint(1, 45)}
        # A hit in the cache brings its seed along, and `Llama` also hits what another scope left.
        if self.sometimes(0.4) or (self.has_scopes and self.llm.cache):
            options["seed"] = self.rng.randrange(2**31)
        if self.sometimes(0.3):
            options["stop"] = [self.words(4) + self.rng.choice(["", "x"]) for _ in range(2)]
        if self.sometimes(0.1):
            options["logit_bias"] = {self.rng.choice(CYCLE_TOKENS): self.rng.uniform(-5, 2)}
        return options | {"stream": self.sometimes(0.3)}

    def read(self, reply, echoed=None):
        """Without what `Llama`'s streams lack: an echo, and the logprobs of most of a stop."""
        if isinstance(reply, dict):
            return reply
        if echoed and isinstance(self.llm, SpeculativeLlama):
            assert text_of(next(reply)) == echoed
        chunks = list(
            itertools.islice(reply, self.rng.randint(1, 20) if self.sometimes() else None)
        )
        for chunk in chunks:
            for column in (chunk["choices"][0]["logprobs"] or {}).values():
                del column[1:]
        return chunks

    def complete(self):
        prompt, options, witness = self.prompt(1), self.request(), Witness()
        end = len(prompt) + self.rng.randint(1, 30)
        if self.sometimes(0.1):
            options["stopping_criteria"] = lambda ids, _: len(ids) >= end
        elif self.sometimes(0.1) and "grammar" not in options:
            options["logits_processor"] = forcing({end: EOS}.get)
        elif self.sometimes(0.4):
            options |= witness.options()
        if self.llm._logits_all and self.sometimes(0.3):
            # Without the runners-up, whose order among the unlikely bytes rounding decides.
            options["logprobs"] = 0
        if self.sometimes(0.1):
            prompt, options["echo"] = self.words(70), True
        if not isinstance(self.llm, SpeculativeLlama) and "logits_processor" in options:
            # Given both, `Llama` applies neither.
            options["logits_processor"].append(biasing(options.pop("logit_bias", {})))
        return self.read(self.llm(prompt, **options), options.get("echo") and prompt), witness.seen

    def chat(self):
        messages = [{"role": "user", "content": self.words(60)}]
        return self.read(self.llm.create_chat_completion(messages, **self.request()))

    def generate(self):
        goes_on = 0 < self.llm.n_tokens < self.llm.n_ctx() - MARGIN and self.sometimes(0.3)
        prompt = self.tokens(3) if goes_on else self.prompt(MARGIN)
        tokens = self.llm.generate(prompt, reset=not goes_on, **self.sampling("temp"))
        return list(itertools.islice(iter(tokens.__next__, EOS), self.rng.randint(1, 40)))

    def evaluate(self):
        # The host would go on with the last call's sampler, whose grammar may have ended.
        self.llm._sampler = None
        if self.llm.n_tokens > self.llm.n_ctx() - MARGIN or self.sometimes():
            self.llm.reset()
        self.llm.eval(self.tokens(20))
        for _ in range(self.rng.randrange(15)):
            self.llm.eval([self.llm.sample(temp=0)])
        return logits(self.llm._ctx)

    def save(self):
        self.states.append(self.llm.save_state())

    def load(self):
        if self.states:
            self.llm.load_state(self.rng.choice(self.states))

    def cache(self):
        self.llm.set_cache(LlamaRAMCache())

    def rescope(self):
        self.has_scopes = True
        scope, forgets = self.rng.choice(["", "a", "b", None]), self.sometimes(0.4)
        if isinstance(self.llm, SpeculativeLlama):
            self.llm.history_scope = scope
            if forgets:
                self.llm.forget(scope)

    def switch(self):
        kinds = self.rng.choice(["none", "auto", "suffix", self.first_kinds, self.first_kinds])
        if isinstance(self.llm, SpeculativeLlama) and self.first_kinds != "none":
            self.llm.speculative = kinds
