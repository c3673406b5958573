import pytest

from speculative_llama.upstream import llama_cpp_source
from tools import ROOT


@pytest.mark.parametrize(
    ("ours", "upstream"),
    [("llama.cpp.txt", "LICENSE"), ("nlohmann-json.txt", "licenses/LICENSE-jsonhpp")],
)
def test_a_notice_is_that_of_the_pinned_sources(ours, upstream):
    notice = (ROOT / "native" / "licenses" / ours).read_text()
    assert notice == (llama_cpp_source() / upstream).read_text()
