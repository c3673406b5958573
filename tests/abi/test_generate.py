from tools.abi import ROOT
from tools.abi.generate import stale_files


def test_regenerating_changes_nothing():
    assert list(stale_files(ROOT)) == [], "run: python -m tools.abi generate"
