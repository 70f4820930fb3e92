"""The command line: finds the command, makes its settings, and turns errors into exit statuses.

The module of a command has a function `main`, or a dict `SUBCOMMANDS` of functions. Each parameter of such a function
is a group of settings, its docstring is its help, and it may return an exit status.
"""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from taxastream.base.errors import SettingError, TaxastreamError
from taxastream.base.process import tune_process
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
    if own_process and name != "train":  # which needs SciPy, and torch's extensions complain of what is not collected
        tune_process(thread_pools=name == "library")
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


def _load(name: str) -> Mapping[str, Command]:
    module = importlib.import_module("taxastream_training.cli" if name == "train" else f"taxastream.cli.{name}")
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
