"""The command line: finds the command, makes its settings, and turns errors into exit statuses.

The module of a command has a function `main`, or a dict `SUBCOMMANDS` of functions. Each parameter of such a function
is a group of settings, its docstring is its help, and it may return an exit status.
"""

import argparse
import atexit
import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from taxastream.base.errors import SettingError, TaxastreamError
from taxastream.cli import options

Command = Callable[..., int | None]

COMMANDS = {
    "demo": "a simulated run through the whole pipeline",
    "classify": "name the reads in finished files or folders",
    "watch": "follow a run as it is written",
    "feed": "send files, or a run as it is written, to Kafka",
    "worker": "classify and survey the reads on Kafka",
    "library": "build, extend or describe a reference library",
    "train": "train a model",
    "forecast": "forecast along sequences, and find where they surprise",
    "check": "find before a run what would fail in it",
}
# The other commands give each thread a batch of its own, so thread pools inside the libraries would only compete.
USES_THREAD_POOLS = {"library", "train"}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

log = logging.getLogger("taxastream")


def main(arguments: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    try:
        return _run(list(sys.argv[1:] if arguments is None else arguments), own_process=arguments is None) or 0
    except TaxastreamError as error:
        log.error("error: %s", error)
        return error.exit_status
    except OSError as error:
        log.error("error: %s", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 1


def known_settings() -> set[str]:
    """The settings of all commands."""
    commands = [command for name in COMMANDS for command in _load(name).values()]
    groups = {group for command in commands for group in options.groups_of(command).values()}
    return {each.name for group in groups for each in options.settings_of(group)}


def _run(arguments: list[str], own_process: bool) -> int | None:
    name = _choose("taxastream", COMMANDS, arguments)
    if own_process:
        _tune_process(name)
    commands, program = _load(name), f"taxastream {name}"
    helps = {key: (command.__doc__ or "").partition("\n")[0] for key, command in commands.items()}
    key = "" if "" in commands else _choose(program, helps, arguments)
    command = commands[key]

    parser = argparse.ArgumentParser(f"{program} {key}".strip(), description=command.__doc__, allow_abbrev=False)
    options.add_options(parser, command)
    given = vars(parser.parse_intermixed_args(arguments))
    path = given["config"] or os.environ.get(options.PREFIX + "CONFIG", "")
    config = options.read_config(Path(path), known_settings()) if path else {}
    return command(**options.make_groups(command, given, config, Path(path)))


def _tune_process(command: str) -> None:
    if command not in USES_THREAD_POOLS:
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    if command == "train":  # needs SciPy, and torch's extensions complain of what is not collected
        return
    # numba takes 0.1 s to import SciPy's BLAS if it is installed, and no kernel uses it.
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    # Imports make some 100,000 objects that never die. Collecting among them costs 0.1 s now and 0.2 s at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps the memory of one batch for the next, and saves its page faults.
    bytes(16 << 20)


def _load(name: str) -> Mapping[str, Command]:
    module = importlib.import_module(f"taxastream.cli.{name}")
    return getattr(module, "SUBCOMMANDS", None) or {"": module.main}


def _choose(program: str, helps: Mapping[str, str], arguments: list[str]) -> str:
    """Take the name of a command off the front of the arguments."""
    if arguments and arguments[0] in helps:
        return arguments.pop(0)
    from importlib.metadata import metadata

    project = metadata("taxastream")
    parser = argparse.ArgumentParser(program, description=project["Summary"])
    parser.add_argument("--version", action="version", version=f"taxastream {project['Version']}")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, text in helps.items():
        choices.add_parser(name, help=text)
    if not arguments:
        parser.print_help(sys.stderr)
        raise SettingError("give a command")
    parser.parse_args(arguments[:1])
    raise SettingError("a command must come first")
