"""`trace` each scenario, and then `fit`."""

import argparse
from pathlib import Path

from tools import ROOT
from tools.fit_priors import traces
from tools.fit_priors.fit import examples_of, fit, names_in, read_traces
from tools.fit_priors.priors_file import priors_file

_PRIORS = ROOT / "native" / "src" / "plan" / "priors.h"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fit_priors")
    commands = parser.add_subparsers(dest="command", required=True)
    trace = commands.add_parser("trace", help=f"record a scenario in {traces.FOLDER}")
    trace.add_argument("scenario", choices=traces.SCENARIOS)
    trace.add_argument("-m", "--model", type=Path, required=True)
    trace.add_argument("--draft-model", type=Path)
    trace.add_argument("-t", "--threads", type=int, default=2)
    commands.add_parser("fit", help=f"write {_PRIORS.name} from all recorded scenarios")
    args = parser.parse_args()

    if args.command == "trace":
        traces.use_tracing_build()
        print(traces.record(args.scenario, args.model, args.draft_model, args.threads))
        return
    recorded = sorted(traces.FOLDER.glob("*-*.trace"))
    generated = read_traces([path for path in recorded if not path.name.startswith("replay")])
    everything = read_traces(recorded)
    names = names_in(everything)
    with_recycling = fit(examples_of(generated, names))
    without_recycling = fit(examples_of(everything, names, without_source="recycled"))
    _PRIORS.write_text(priors_file(names, with_recycling, without_recycling))


if __name__ == "__main__":
    main()
