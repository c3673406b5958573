"""`Llama`'s sampler, made safe."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import llama_cpp
import numpy as np
import numpy.typing as npt
from llama_cpp.llama_grammar import LlamaGrammar

from speculative_llama._compat.llama import Internals, grammar_text
from speculative_llama._compat.objects import Sampler
from speculative_llama._compat.overrides import SCHEMA_PREFIX
from speculative_llama._generation.arguments import check_sampling
from speculative_llama._generation.grammars import UNPARSABLE, Grammars, Masks, Scout, applied
from speculative_llama._native.marshal import Guide
from speculative_llama.errors import ArgumentError

# Past these, the softmax would overflow.
_LEAST_TEMPERATURE = 1e-9
_MOST_LOGIT = 1e28


def is_schema(grammar: LlamaGrammar | None) -> bool:
    return grammar is not None and grammar_text(grammar).startswith(SCHEMA_PREFIX)


class Sampling:
    """The sampler of one generation."""

    def __init__(
        self,
        chain: Sampler,
        processor: _Processor | None = None,
        guide: Guide | None = None,
        scout: Scout | None = None,
    ) -> None:
        """A `scout` is told each token, for a grammar that runs in the chain."""
        self.chain, self._processor = chain, processor or _Processor((), None)
        self.guide, self._scout = guide, scout
        self._last_token: int | None = None

    @classmethod
    def make(
        cls,
        internals: Internals,
        arguments: Mapping[str, Any],
        grammars: Grammars,
        start_grammar: Callable[[str], Masks] | None = None,
    ) -> Self:
        """`start_grammar`, if given, runs any grammar in the sampler's place."""
        check_sampling(arguments)
        arguments = dict(arguments)
        if 0 < arguments.get("temp", 0) < _LEAST_TEMPERATURE:
            arguments["temp"] = 0
        grammar, masks = arguments.get("grammar"), None
        if grammar is not None and "\0" in grammar_text(grammar):
            raise ArgumentError("the grammar has a null character; write it as \\x00")
        if grammar is not None and (start_grammar or is_schema(grammar)):
            masks = (start_grammar or grammars.start)(grammar_text(arguments.pop("grammar")))
        processors = arguments.get("logits_processor")
        processor = _Processor(processors or (), masks)
        if masks or processors is not None:
            arguments["logits_processor"] = [processor]
        chain = internals.make_sampler(**arguments)
        links = range(llama_cpp.llama_sampler_chain_n(chain.sampler))
        if not all(llama_cpp.llama_sampler_chain_get(chain.sampler, i) for i in links):
            raise ArgumentError(UNPARSABLE)
        if masks or grammar is None:
            return cls(chain, processor, masks.guide if masks else None)
        scout = grammars.scout(grammar_text(grammar))
        return cls(chain, processor, scout.guide, scout)

    def pick(self, sample: Callable[[Any], int], source: Any) -> int:
        """Samples, and raises what a logits processor raised, which llama.cpp cannot pass on."""
        if self._scout is not None:
            self._scout.follow(self._last_token)
        try:
            token = self._last_token = self._processor.last_token = sample(source)
        finally:
            failure, self._processor.failure = self._processor.failure, None
            if failure is not None:
                raise failure from None
        return token

    def sample_row(self, logits: npt.NDArray[np.float32]) -> int:
        """Like `llama_sampler_sample`, which aborts where a grammar allows nothing."""
        candidates, index = applied(self.chain.sampler, logits)
        if not candidates["logit"][index] > -np.inf:
            raise ArgumentError("no token is possible here; correct the grammar or the biases")
        llama_cpp.llama_sampler_accept(self.chain.sampler, token := int(candidates["id"][index]))
        return token


class _Processor:
    """The caller's logits processors, and then a grammar's mask."""

    def __init__(self, processors: Any, masks: Masks | None) -> None:
        self._processors, self._masks = processors, masks
        self.last_token: int | None = None
        self.failure: BaseException | None = None

    def __call__(self, ids: Any, logits: Any) -> Any:
        try:
            for processor in self._processors:
                logits[:] = processor(ids, logits)
            if self._processors and not (top := logits.max()) <= _MOST_LOGIT:
                if np.isnan(top):
                    raise ArgumentError("a logits processor or a bias gave NaN; correct it")
                np.minimum(logits, _MOST_LOGIT, out=logits)
            if self._masks:
                token, self.last_token = self.last_token, None
                mask = np.frombuffer(self._masks.mask(token), np.uint8)
                allowed = np.unpackbits(mask, count=len(logits), bitorder="little").view(np.bool_)
                return np.where(allowed, logits, np.float32(-np.inf))
        except BaseException as error:
            self.failure = error
            logits[:] = 0
        return logits
