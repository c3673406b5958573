import pickle

import llama_cpp
import pytest
from llama_cpp import Llama

import speculative_llama
from tests.llama.setups import greedy, text_of
from tests.models import model_path
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, plain


@pytest.mark.filterwarnings("error::UserWarning")
@isolated
def test_a_name_that_was_imported_before_constructs_ours():
    class Theirs(Llama):
        pass

    before = plain("dense")
    speculative_llama.install()
    speculative_llama.install()
    llm = Llama(model_path=model_path("dense"), cost_profile=PROFILE, n_parts=-1, **SETTINGS)
    assert text_of(greedy(llm)) == text_of(greedy(before))
    assert_speculated(llm.speculative_stats)
    assert llama_cpp.Llama is Llama is type(before)
    assert type(pickle.loads(pickle.dumps(llm))) is speculative_llama.SpeculativeLlama
    assert type(Theirs(model_path("dense"), **SETTINGS)) is Theirs
