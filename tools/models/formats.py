"""The weight formats, and llama.cpp's quantiser."""

import ctypes
import logging
import os
from pathlib import Path

import llama_cpp

FILE_TYPES = {
    "F16": llama_cpp.LLAMA_FTYPE_MOSTLY_F16,
    "Q8_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "Q6_K": llama_cpp.LLAMA_FTYPE_MOSTLY_Q6_K,
    "Q5_K_M": llama_cpp.LLAMA_FTYPE_MOSTLY_Q5_K_M,
    "Q5_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q5_0,
    "Q5_1": llama_cpp.LLAMA_FTYPE_MOSTLY_Q5_1,
    "Q4_K_M": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M,
    "Q4_0": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
    "Q4_1": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_1,
    "Q3_K_M": llama_cpp.LLAMA_FTYPE_MOSTLY_Q3_K_M,
    "Q2_K": llama_cpp.LLAMA_FTYPE_MOSTLY_Q2_K,
    "IQ4_XS": llama_cpp.LLAMA_FTYPE_MOSTLY_IQ4_XS,
    "IQ4_NL": llama_cpp.LLAMA_FTYPE_MOSTLY_IQ4_NL,
    "MXFP4": llama_cpp.LLAMA_FTYPE_MOSTLY_MXFP4_MOE,
}
QUANTS = tuple(FILE_TYPES)


def check_quant(quant: str) -> None:
    if quant not in QUANTS:
        raise ValueError(f"no format {quant!r}; there are: {', '.join(QUANTS)}")


def quantise(source: Path, target: Path, quant: str, *, pure: bool = False) -> None:
    """Write `source` in llama.cpp's mix of formats for `quant`, or, if `pure`, in its main one.

    Even then routers and convolutions stay as they are, and a matrix whose rows are not a whole
    number of blocks gets a format with smaller blocks.
    """
    check_quant(quant)
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = FILE_TYPES[quant]
    params.pure = pure
    if quant == "MXFP4" and not pure:
        # llama.cpp's mix has only experts in MXFP4. Ours keeps its Q8_0 outside the layers alone.
        params.pure = True
        params.token_embedding_type = params.output_tensor_type = llama_cpp.GGML_TYPE_Q8_0
    if llama_cpp.llama_model_quantize(
        os.fsencode(source), os.fsencode(target), ctypes.pointer(params)
    ):
        raise RuntimeError(f"could not quantise {source}: check the free space, or delete the file")
