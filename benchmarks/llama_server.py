"""The throughput of `speculative llama-server` beside other servers, with one client and with four.

Run `python -m benchmarks.llama_server -m MODEL.gguf --prompts FILE --peer NAME=COMMAND` in a clone,
on an idle machine. Throughput is the answers' tokens over the time of whole requests.
"""

import argparse
import collections
import contextlib
import operator
import shlex
import statistics
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate
from tqdm import tqdm

from speculative_llama.bench.generation import Generation, Task, encode_prompt, time_generation
from speculative_llama.bench.prompts import read_prompts
from speculative_llama.bench.server_runner import ServerRunner
from speculative_llama.cli.arguments import add_model_arguments, model_settings, option

OURS = [sys.executable, "-m", "speculative_llama.cli", "llama-server"]
SLOTS = ["--parallel", "4", "--kv-unified"]  # as llama-server has them by default


def throughput(answers: Iterable[Generation], seconds: float) -> float:
    return sum(len(answer.tokens) for answer in answers) / seconds


def spread(values: Iterable[float]) -> str:
    values = sorted(values)
    return f"{statistics.median(values):.2f} ({values[0]:.2f}-{values[-1]:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.set_defaults(n_ctx=4096, flash_attn=True)
    parser.add_argument("--prompts", type=Path, required=True, help="in Spec-Bench's format")
    parser.add_argument("--peer", type=option, action="append", default=[], metavar="NAME=COMMAND")
    parser.add_argument("-n", "--max-tokens", type=int, default=80)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    settings = model_settings(args)
    commands = {"ours": OURS, "ours, no drafts": [*OURS, "--spec-type", "none"]}
    commands |= {name: shlex.split(command) for name, command in args.peer}

    llm = settings.load_speculative()
    llm.history_scope = None
    texts = [prompt.text for prompt in read_prompts(args.prompts)]
    tasks = [Task(encode_prompt(llm, text), args.max_tokens) for text in texts]
    warm_up = Task(encode_prompt(llm, "Tell me about the sea."), 64)
    time_generation(llm, warm_up.prompt, warm_up.max_tokens)
    rates, tokens, decode_shares = collections.defaultdict(list), collections.defaultdict(set), []
    # Each pass has new servers, so that no drafter has seen a prompt.
    for n_clients in tqdm([1, 4] * args.repeats, disable=None):
        with contextlib.ExitStack() as stack:
            servers = {}
            for name, command in commands.items():
                servers[name] = ServerRunner(name, [*command, *SLOTS], settings)
                stack.enter_context(contextlib.closing(servers[name])).generate(warm_up)
            answers, seconds, by_class = collections.defaultdict(list), collections.Counter(), []
            for group in [tasks] if n_clients > 1 else [[task] for task in tasks]:
                if n_clients == 1:
                    by_class.append(time_generation(llm, group[0].prompt, args.max_tokens))
                for name, server in servers.items():
                    start = time.perf_counter()
                    with ThreadPoolExecutor(n_clients) as clients:
                        answers[name] += clients.map(server.generate, group)
                    seconds[name] += time.perf_counter() - start
        for name in commands:
            rates[name, n_clients].append(throughput(answers[name], seconds[name]))
            tokens[name].add(repr([answer.tokens for answer in answers[name]]))
        if by_class:
            pairs = zip(answers["ours"], by_class, strict=True)
            shares = (ours.tokens_per_second / own.tokens_per_second for ours, own in pairs)
            decode_shares.append(statistics.geometric_mean(shares))

    rows = [[name] for name in commands]
    for n_clients in (1, 4):
        for row in rows:
            theirs = rates[row[0], n_clients]
            row += [
                spread(theirs),
                spread(map(operator.truediv, rates["ours", n_clients], theirs, strict=True)),
            ]
    headers = ["server", "tokens/s, 1 client", "ours over it", "4 clients", "ours over it"]
    print(tabulate(rows, headers, "github"))
    print(f"\nDecode speed with one client, over SpeculativeLlama's: {spread(decode_shares)}")
    print(
        "Always the same tokens as without drafts:",
        len(tokens["ours"] | tokens["ours, no drafts"]) == 1,
    )


if __name__ == "__main__":
    main()
