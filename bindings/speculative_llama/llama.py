"""`SpeculativeLlama`: a `Llama` that generates the same output sooner."""

import dataclasses
import functools
import inspect
import os
import types
from collections.abc import Callable, Sequence
from typing import Any, cast

from llama_cpp import Llama, LlamaState, llama_n_ctx

from speculative_llama._compat.llama import Internals, fit_buffers, hooked
from speculative_llama._compat.objects import Model
from speculative_llama._compat.openmp import end_own_team, end_team_before_forks
from speculative_llama._compat.overrides import overridden
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import require_replaceable, write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._generation.arguments import for_loading, take_automatic
from speculative_llama._generation.chat import ForOneRequest, chat
from speculative_llama._generation.completion import Completion
from speculative_llama._generation.decoder import Decoder, TokenStream
from speculative_llama._generation.detokenizer import CachingDetokenizer
from speculative_llama._generation.loading import Arguments, Loader, log_reasons
from speculative_llama._generation.lock import ModelLock
from speculative_llama._generation.prediction import prediction_text
from speculative_llama._generation.request import Request
from speculative_llama._generation.special_tokens import MARK, SpecialTokens
from speculative_llama._generation.states import mark_format, require_readable, trim
from speculative_llama._generation.streams import Stream
from speculative_llama._native.lock import Lock
from speculative_llama._native.marshal import Options, StrPath
from speculative_llama._native.runtime import runtime_info
from speculative_llama.corpora import Corpora
from speculative_llama.errors import ArgumentError, IncompatibleError
from speculative_llama.speculator import Info, Speculator
from speculative_llama.stats import SpeculativeStats

_signature_of = functools.cache(inspect.signature)
end_team_before_forks()


def _in_a_turn[Method: Callable[..., Any]](method: Method) -> Method:
    @functools.wraps(method)
    def taking_turn(self: SpeculativeLlama, *args: Any, **kwargs: Any) -> Any:
        with self._lock.lock:
            self._lock.take()
            return method(self, *args, **kwargs)

    return cast(Method, taking_turn)


def _while_open[Method: Callable[..., Any]](method: Method) -> Method:
    @functools.wraps(method)
    def holding_open(self: SpeculativeLlama, *args: Any, **kwargs: Any) -> Any:
        with self._open:
            self._lock.require_open()
            return method(self, *args, **kwargs)

    return cast(Method, holding_open)


def _by_name(
    method: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[str, Any]:
    given = _signature_of(method).bind(None, *args, **kwargs)
    given.apply_defaults()
    return {name: value for name, value in given.arguments.items() if name != "self"}


@hooked(
    model_params_made=lambda llm, params: llm._loader.amend_model_params(params),
    model_loaded=lambda llm, model: llm._loader.prepare_context(model, llm.context_params),
    model_wanted=lambda llm: llm._lock.require_open(),
    context_wanted=lambda llm: llm._settle(),
    adapter_refused=lambda llm: llm._loader.refuse_adapter(llm.lora_path),
)
class SpeculativeLlama(Llama):
    """A `llama_cpp.Llama` with speculative decoding. It takes every argument of `Llama`, and:

    Args:
        speculative: "auto", "none", or kinds separated by commas.
        speculative_options: options of those kinds, as `runtime_info().options` lists them.
        draft_model_path: a GGUF file for the draft-* kinds; "auto" reads the kind from it.
        cost_profile: batch costs from `speculative_info.profile`, in place of this machine's;
            or "measure", to measure those again.
        verify_kernel: True for our CPU kernel wherever it is faster, False for llama.cpp's own,
            or an instruction set to insist on.
        prior: what "auto" drafts from before it has seen any text: True for the texts that come
            with this package, False for nothing, or a corpus index.

    `n_ctx` and `flash_attn` may also be "auto", to fit the model and the machine.

    Each method that generates also takes `history_scope`, for that call alone, and `prediction`,
    the answer that is expected. `create_chat_completion` takes `chat_template_kwargs`, the
    variables of its template.
    """

    history_scope: str | None = ""
    """Requests learn from earlier ones of the same scope alone. With None they are private."""

    _speculator: Speculator | None = None

    def __init__(
        self,
        model_path: StrPath,
        *,
        speculative: str = "auto",
        speculative_options: Options | None = None,
        draft_model_path: StrPath | None = None,
        cost_profile: str | None = None,
        verify_kernel: bool | str = True,
        prior: bool | StrPath = True,
        **kwargs: Any,
    ) -> None:
        self._lock, self._internals = ModelLock(), Internals(self)
        # Keeps `close` away from readers of the vocabulary, which need not wait for a turn.
        self._open = Lock()
        self._kinds, self._options = speculative, dict(speculative_options or {})
        ours = Arguments(
            speculative, self._options, draft_model_path, cost_profile, verify_kernel, prior
        )
        automatic = take_automatic(kwargs)
        kwargs = for_loading(model_path, kwargs, vars(ours))
        self._loader = Loader(model_path, ours, kwargs, automatic)
        # Given this, `Llama` would keep the logits of every token, in too little room.
        draft_model = kwargs.pop("draft_model", None)
        try:
            with overridden():
                super().__init__(os.fspath(model_path), **kwargs)
            fit_buffers(self)
            self.draft_model = draft_model
            self._specials = SpecialTokens(Model.of(self).vocab)
            context, stack = self._internals.context(), self._internals.resources
            context.guard_removals()
            self._detokenize = CachingDetokenizer(Model.of(self))
            self._own_tokenizer = None if kwargs.get("tokenizer") else self.tokenizer_
            self.corpora = stack.enter_context(Corpora(Vocabulary(self)))
            speculator = self._loader.open_speculator(self, context, self.corpora, stack)
            self._decoder = Decoder(self._internals, speculator)
            self._speculator = speculator
        except BaseException:
            self.close()
            raise
        end_own_team()  # loading has decoded, and another thread may be the one that generates
        self._first_kinds = speculator.info.kinds if speculator else ()
        log_reasons(info.reasons if (info := self.speculative_info) else ())

    @property
    def speculative(self) -> str:
        """The kinds in use. Set it between calls; options that they do not take lie dormant."""
        return self._kinds

    @speculative.setter
    def speculative(self, kinds: str) -> None:
        named = set(str(kinds).replace(",", " ").split())
        if "auto" in named:
            named |= {"suffix", *(kind for kind in self._first_kinds if kind.startswith("draft-"))}
        known = runtime_info().options
        options = {k: v for k, v in self._options.items() if named.intersection(known[k].kinds)}
        self._configure(kinds, options)
        self._kinds = kinds

    @property
    def speculative_options(self) -> Options:
        """Set it as a whole, between calls, to options of the kinds in use."""
        return types.MappingProxyType(self._options)

    @speculative_options.setter
    def speculative_options(self, options: Options) -> None:
        self._configure(self._kinds, options)
        self._options = dict(options)

    def _configure(self, kinds: str, options: Options) -> None:
        with self._lock:
            if self._speculator is not None:
                self._speculator.configure(kinds, options)
            elif options or kinds not in ("auto", "none"):
                raise IncompatibleError(
                    "this model was loaded for embeddings or its vocabulary; to speculate with "
                    "it, name a kind when you load it"
                )

    @property
    def speculative_stats(self) -> SpeculativeStats:
        """What the last generation did, so far."""
        with self._lock.lock:
            return self._decoder.totals() - self._decoder.earlier_stats

    @property
    def speculative_totals(self) -> SpeculativeStats:
        """What all generations did."""
        return self._decoder.totals()

    @property
    def speculative_info(self) -> Info | None:
        """What this model gets here, and why not more; None for one that does not generate."""
        if self._speculator is None:
            return None
        info = self._speculator.info
        return dataclasses.replace(info, reasons=(*self._loader.reasons, *info.reasons))

    @property
    def last_token_source(self) -> str:
        """Who had drafted the last token, such as "text" or "corpus"; "" if nobody had."""
        return self._speculator.token_source() if self._speculator else ""

    def forget(self, scope: str | None = None) -> None:
        """Drops what was learned from earlier requests: of one `history_scope`, or of all."""
        with self._lock:
            if self._speculator is not None:
                self._speculator.forget(scope)

    def save_history(self, path: StrPath) -> None:
        """Writes the earlier outputs of `history_scope` as an index, for `corpora.add`."""
        with self._lock:
            scope, words = self.history_scope, self.corpora.vocabulary
            outputs = (
                [] if scope is None or not self._speculator else self._speculator.history(scope)
            )
            if not outputs:
                raise ArgumentError(f"the scope {scope!r} has no history; generate in it first")
            require_replaceable(path)
            write_index(path, build_index(outputs, words.size, words.fingerprint), private=True)

    def save_lookup_cache(self) -> None:
        """Adds what was seen so far to the file `lookup_cache_dynamic`, as closing does."""
        with self._lock:
            if self._speculator is None:
                raise IncompatibleError("this model does not generate, so it has no cache to save")
            self._speculator.flush()

    @functools.wraps(Llama.create_completion)
    def create_completion(self, *args: Any, **kwargs: Any) -> Any:
        request, given = self._take_request(kwargs), _by_name(Llama.create_completion, args, kwargs)

        def chunks() -> Any:
            yield from Completion(self, self._decoder, request, given).chunks()

        if given["stream"]:
            stream = Stream(self._lock, self._decoder, chunks())
            if self._decoder.holds_text_of(request):  # a vision handler has decoded its images
                stream.claim_text()
            return stream.read()
        with self._lock.lock:
            self._lock.take()
            return Completion(self, self._decoder, request, given).whole()

    @functools.wraps(Llama.__call__)
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.create_completion(*args, **kwargs)

    @functools.wraps(Llama.create_chat_completion)
    def create_chat_completion(self, *args: Any, **kwargs: Any) -> Any:
        model = ForOneRequest(self, self._take_request(kwargs), self._tokenize_marked)
        variables = kwargs.pop("chat_template_kwargs", None) or {}
        given = _by_name(Llama.create_chat_completion, args, kwargs)
        with self._lock.lock:
            self._lock.take()
            return chat(model, self._specials, given, variables)

    @functools.wraps(Llama.generate)
    def generate(self, *args: Any, **kwargs: Any) -> TokenStream:
        request, given = self._take_request(kwargs), _by_name(Llama.generate, args, kwargs)
        return self._lock.stream(
            self._decoder.generate(request, given.pop("tokens"), **given), self
        )

    @_in_a_turn
    def eval(self, tokens: Sequence[int], **kwargs: Any) -> None:
        self._decoder.eval(self._take_request(kwargs), tokens)

    @functools.wraps(Llama.sample)
    @_in_a_turn
    def sample(self, *args: Any, **kwargs: Any) -> int:
        return self._decoder.sample(**(_by_name(Llama.sample, args, kwargs) if args else kwargs))

    @_in_a_turn
    def reset(self) -> None:
        super().reset()  # type: ignore[no-untyped-call]
        self._decoder.release_text()

    @_in_a_turn
    def save_state(self) -> LlamaState:
        trim(state := super().save_state(), self._internals.logits_all)
        mark_format(state)
        if drafters := self._decoder.drafters_state():
            # An attribute and not a subclass, so that plain `Llama` can unpickle it.
            vars(state)["speculative_state"] = drafters
        return state

    @_in_a_turn
    def load_state(self, state: LlamaState) -> None:
        require_readable(state)
        try:
            super().load_state(state)
        except RuntimeError as error:
            error.add_note("It is of another model, other cache settings or another llama.cpp.")
            self.reset()  # `Llama` would count tokens that the context does not hold
            raise
        fit_buffers(self)
        self._decoder.take_drafters_state(vars(state).get("speculative_state", b""))

    embed = _in_a_turn(Llama.embed)
    n_embd = _while_open(Llama.n_embd)
    n_vocab = _while_open(Llama.n_vocab)
    token_bos = _while_open(Llama.token_bos)
    token_eos = _while_open(Llama.token_eos)
    token_nl = _while_open(Llama.token_nl)

    @_while_open
    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = False) -> list[int]:
        if self.tokenizer_ is self._own_tokenizer:
            return self._specials.tokenize(super().tokenize, text, add_bos, bool(special))
        return super().tokenize(text, add_bos, special)

    @_while_open
    def _tokenize_marked(self, text: str, add_bos: bool) -> list[int]:
        if self.tokenizer_ is self._own_tokenizer:
            return self._specials.tokenize_marked(super().tokenize, text, add_bos)
        # Another tokenizer may parse special tokens always, so it never sees a marked one whole.
        parts = enumerate(text.encode().split(MARK.encode()))
        return [
            token for i, part in parts for token in self.tokenize(part, add_bos and not i, True)
        ]

    @_while_open
    def n_ctx(self) -> int:
        return int(llama_n_ctx(self._internals.context().pointer))

    def detokenize(
        self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False
    ) -> bytes:
        with self._open:  # without `_while_open`, since each generated token comes here
            self._lock.require_open()
            if self.tokenizer_ is self._own_tokenizer:
                return self._detokenize(tokens, special)
            return super().detokenize(tokens, prev_tokens, special)

    def close(self) -> None:
        if not hasattr(self, "model_path"):  # the constructor failed early
            return
        with self._lock.lock:
            try:
                if self._speculator is not None:
                    self._speculator.close()
            finally:
                # It is closed even if it could not save, but not if a callback asked.
                if self._speculator is None or self._speculator.closed:
                    with self._open:
                        self._lock.closed = True
                        super().close()

    def _take_request(self, kwargs: dict[str, Any]) -> Request:
        """Takes our arguments out. The server and chat handlers give the whole `request`."""
        scope = kwargs.pop("history_scope", self.history_scope)
        request = kwargs.pop("request", None) or Request(scope, self.corpora.selected)
        if text := prediction_text(kwargs.pop("prediction", None)):
            tokens = self.tokenize(text.encode(errors="replace"), add_bos=False)
            return dataclasses.replace(request, prediction=tuple(tokens))
        return request

    def _settle(self) -> None:
        with self._lock.lock:
            self._lock.require_open()
            if self._speculator is not None:
                self._decoder.settle()

    def __getstate__(self) -> dict[str, Any]:
        return {
            **super().__getstate__(),  # type: ignore[no-untyped-call]
            **vars(self._loader.arguments),
            "switched_to": (self._kinds, self._options),
            "history_scope": self.history_scope,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.history_scope = state.pop("history_scope", "")
        kinds, options = state.pop("switched_to", (None, None))
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if kinds is not None and (kinds, options) != (self._kinds, self._options):
            self._options = options
            self.speculative = kinds
