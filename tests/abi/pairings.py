"""The two right ends of a pairing of a binding and a runtime."""

from speculative_llama._native.runtime import library_path
from tests.models import model_path
from tools import ROOT
from tools.abi.builds import probe

BINDING = ROOT / "bindings"
DOCTOR = ("-m", "speculative_llama.cli", "doctor")


def refusal(binding=BINDING, library=None):
    library = library or library_path()
    found = probe(binding, library)
    assert "refused" in found, found
    assert str(library) in found["refused"]
    assert f"at {binding}" in found["refused"]
    return found["refused"]


def assert_generates(binding=BINDING, library=None):
    found = probe(binding, library or library_path(), model_path("dense"))
    assert found.get("accepted"), found
    assert found["tokens"] == found["plain"]
