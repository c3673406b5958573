import shlex
import sys

import pytest

from speculative_llama.bench.contenders import select_contenders
from speculative_llama.bench.server_command import with_settings
from speculative_llama.model_settings import ModelSettings

PROGRAM = shlex.quote(sys.executable)


def appended(line):
    command = line.split()
    completed = with_settings(command, ModelSettings("model.gguf", context=99, gpu_layers=-1))
    assert completed[: len(command)] == command
    added = completed[len(command) :]
    return dict(zip(added[::2], added[1::2], strict=True))


def test_a_named_peer_runs_whichever_contenders_are_chosen():
    peers = [f"a={PROGRAM} --spec-type 'x:n=7, m=1'", f"b={PROGRAM} -md draft.gguf"]
    plain, a, b, ours = select_contenders("speculative,a", False, peers)
    assert [each.name for each in (plain, a, b, ours)] == ["plain", "a", "b", "speculative"]
    assert a.command == (sys.executable, "--spec-type", "x:n=7, m=1")
    assert (a.uses_draft_model, b.uses_draft_model) == (False, True)


@pytest.mark.parametrize(
    ("peers", "cause"),
    [
        ([""], "not NAME=COMMAND"),
        ([PROGRAM], "not NAME=COMMAND"),
        ([f"={PROGRAM}"], "not NAME=COMMAND"),
        (["fork= "], "not NAME=COMMAND"),
        ([f"{PROGRAM} --spec-type suffix:n_max=7"], "not NAME=COMMAND"),
        ([f"server={PROGRAM}"], "server is taken"),
        ([f"fork={PROGRAM}"] * 2, "fork is taken"),
        (["fork=no/such/llama-server -t 1"], "no program 'no/such/llama-server'"),
        (["fork=''"], "no program"),
        ([f"fork={PROGRAM} 'open"], "No closing quotation"),
        ([f"fork={PROGRAM} --port 1"], "drop --host and --port"),
    ],
)
def test_a_bad_peer_is_refused_with_the_cause(peers, cause):
    with pytest.raises(ValueError, match=cause):
        select_contenders(None, False, peers)


def test_settings_are_appended_only_where_the_command_leaves_them_open():
    everything = appended("llama-server -rtr")
    assert everything["--ctx-size"] == "99"
    assert everything["--gpu-layers"].isdigit()
    rest = appended("llama-server -t 3 --ctx_size 64 -no-fa")
    assert everything.keys() - rest.keys() == {"--threads", "--ctx-size", "--flash-attn"}


def test_a_wrappers_flags_are_not_taken_for_the_servers():
    assert appended("taskset -c 0 bin/llama-server") == appended("llama-server")
