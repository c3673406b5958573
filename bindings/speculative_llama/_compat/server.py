"""llama-cpp-python's server, where it hard-codes a name that we must replace."""

import functools
import types
from collections.abc import Callable
from typing import Any

import llama_cpp
from fastapi import FastAPI
from llama_cpp.server import app
from llama_cpp.server.model import LlamaProxy


def create_app(settings: Any, models: Any, *, application: Any, cors: Any, router: Any) -> FastAPI:
    """With these in place of `FastAPI`, `CORSMiddleware` and its routes. It loads no model."""
    create = _rebound(
        app.create_app,
        FastAPI=application,
        CORSMiddleware=cors,
        router=router,
        set_llama_proxy=lambda **_: None,
        os=types.SimpleNamespace(environ={}),  # or it would read CONFIG_FILE again
    )
    made: FastAPI = create(server_settings=settings, model_settings=models)
    return made


def load_model(settings: Any, cls: Callable[..., llama_cpp.Llama], **arguments: Any) -> Any:
    """As an object of this class, which is given these further arguments."""

    def load_file(*args: Any, rpc_servers: Any, mul_mat_q: Any, **kwargs: Any) -> Any:
        return cls(*args, **kwargs, **arguments)  # `Llama` has dropped those two

    load: Any = load_file
    load.from_pretrained = functools.partial(
        vars(llama_cpp.Llama)["from_pretrained"].__func__, load
    )
    package = types.SimpleNamespace(**vars(llama_cpp) | {"Llama": load})
    return _rebound(LlamaProxy.load_llama_from_model_settings, llama_cpp=package)(settings)


def current_settings(models: LlamaProxy) -> Any:
    return models._model_settings_dict[str(models._current_model_alias)]


def _rebound(function: Callable[..., Any], **names: object) -> Callable[..., Any]:
    """A copy of `function` that sees other values for some globals. The original is untouched."""
    scope = function.__globals__ | names
    return types.FunctionType(function.__code__, scope, argdefs=function.__defaults__)
