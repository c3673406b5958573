"""Seeded property tests of the parts that know nothing of llama.cpp, under the sanitizers."""

import subprocess

import pytest

from tests.native.programs import compile_program

PROGRAMS = {
    "automaton_properties": ["store/suffix_automaton.cpp"],
    "planner_properties": ["plan/planner.cpp", "plan/cost_profile.cpp", "plan/cost_audit.cpp"],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_properties_hold(name, tmp_path):
    subprocess.run([compile_program(name, PROGRAMS[name], tmp_path)], check=True)
