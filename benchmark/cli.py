"""The command line. Heavy imports wait until the arguments are known to need them."""

import argparse
import atexit
import contextlib
import gc
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError

AXIS_HELP = {
    "datasets": "names or paths",
    "samplers": "names",
    "backbones": "names",
    "losses": "bce, bpr",
    "seeds": "whole numbers",
}


def _option(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as mdcns.tau=0.7")
    if value.startswith("["):
        with contextlib.suppress(ValueError):
            return name, json.loads(value)
    return name, value


def _values(text: str) -> tuple[str, object]:
    name, equals, values = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=A,B,C, such as dns+.m=2,10,50")
    if values.startswith("["):  # values that are lists themselves
        with contextlib.suppress(ValueError):
            return name, json.loads(f"[{values}]")
    return name, values.split(",")


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N, such as 2/8")
    return int(index), int(count)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        prog="nsbench",
        description="Benchmark negative samplers for sequential recommendation. "
        "With no arguments it runs the demo.",
        epilog="Exit status: 0 all done, 1 some runs failed, 2 bad usage or input.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = made.add_argument_group("what to run").add_argument
    add("--grid", metavar="NAME|FILE", help="demo, core, paper, full, others in --list, or TOML")
    for axis, values in AXIS_HELP.items():
        add(
            f"--{axis}",
            nargs="+",
            action="extend",
            metavar="X",
            help=f"replace this axis: {values}",
        )
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    text = "an option, such as mdcns.tau=0.7; --list has them all"
    add("--set", dest="options", **several, type=_option, metavar="KEY=VALUE", help=text)
    add("--epochs", type=int, metavar="N", help="the cap on epochs (500)")
    text = "load samplers or backbones from a Python file"
    add("--plugin", dest="plugins", **several, metavar="FILE", help=text)
    text = "a run for each value, and a sensitivity figure"
    add("--sweep", **several, type=_values, metavar="KEY=A,B,C", help=text)
    add("--tune", type=int, metavar="N", help="give each sampler N trials, chosen on validation")
    text = "what --tune also tries for every sampler, such as train.learning_rate=0.001,0.003"
    add("--search", **several, type=_values, metavar="KEY=A,B,C", help=text)
    text = "results whose runs count as done"
    add("--reuse", **several, metavar="FOLDER|published", help=text)
    text = "the tables' columns, such as recall@50 mrr coverage@10"
    add("--metrics", **several, metavar="X", help=text)
    add("--shard", type=_shard, metavar="I/N", help="run share I, from 1, of N")

    add = made.add_argument_group("where to run").add_argument
    add("--jobs", type=int, metavar="N", help="runs at once (enough to fill the machine)")
    add("--threads", type=int, metavar="N", help="threads a run (1)")
    add("--device", nargs="+", metavar="X", help="cpu, cuda, cuda:N, or auto for any GPU (cpu)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler")

    add = made.add_argument_group("files").add_argument
    add("--data-dir", metavar="DIR", help="look here for data before downloading (NSBENCH_DATA)")
    add("--offline", action="store_true", help="never download (NSBENCH_OFFLINE)")
    add("--results", type=Path, default=Path("results/local"), metavar="DIR", help="(%(default)s)")
    add("--reports", type=Path, default=Path("reports/local"), metavar="DIR", help="(%(default)s)")
    add("--keep-weights", action="store_true", help="store each run's best weights")
    add("--checkpoint-seconds", type=float, metavar="S", help="time between checkpoints (30)")

    modes = made.add_argument_group("instead of running").add_mutually_exclusive_group()
    for mode, text in {
        "list": "show samplers, backbones, data sets, grids and options",
        "dry-run": "show the runs, and an estimate of their time",
        "report-only": "rebuild the reports from stored runs",
        "verify": "train stored runs again and compare",
    }.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=text)
    return made


def _main(arguments: argparse.Namespace) -> int:
    from ..core.options import unique
    from ..core.terminal import Terminal

    request = vars(arguments)
    mode, reports, console = request.pop("mode", None), request.pop("reports"), Terminal()
    named = request.keys() & {"grid", "options", "epochs", "sweep", "tune", "shard", *AXIS_HELP}
    for flag in request.keys() & {"options", "sweep", "search"}:
        request[flag] = unique(request[flag])
    if mode == "report-only":
        from .reporting import report_only

        report_only(request, reports, console)
        return 0
    if mode == "list":
        from .planning.listing import show
        from .plugins.registry import Registry

        show(Registry(request.get("plugins", ())), console)
        return 0

    from .api import IncompleteError, session

    asked = session(**request)
    if mode == "dry-run":
        asked.dry_run()
    elif mode == "verify":
        return 0 if asked.verify(everything=not named) else 1
    else:
        try:
            asked.run(reports)
        except IncompleteError as error:
            print(f"Not everything ran; the same command tries again.\n{error}", file=sys.stderr)
            return 1
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    # Libraries and records bring millions of long-lived objects, which Python would search for
    # garbage again and again, and once more on exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        return _main(parser().parse_args(argv))
    except (InputError, OSError) as error:
        print(f"nsbench: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
