"""From groups of settings to options, and from options, variables and a TOML file back to the groups."""

import argparse
import dataclasses
import difflib
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from taxastream.base.errors import SettingError
from taxastream.base.settings import Option

PREFIX = "TAXASTREAM_"
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


class Setting(NamedTuple):
    name: str
    kind: Any  # the type of one value
    many: bool
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return PREFIX + self.name.upper()


def groups_of(command: Callable[..., Any]) -> dict[str, Any]:
    """A command's groups of settings, which are the types of its parameters, by name."""
    return {name: _without_none(group) for name, group in get_type_hints(command).items() if name != "return"}


def _without_none(kind: Any) -> Any:
    optional = get_origin(kind) in (Union, UnionType)
    return next(each for each in get_args(kind) if each is not NoneType) if optional else kind


def settings_of(group: Any) -> Iterator[Setting]:
    kinds = get_type_hints(group)
    for field in dataclasses.fields(group):
        many = get_origin(kinds[field.name]) is tuple
        kind = get_args(kinds[field.name])[0] if many else _without_none(kinds[field.name])
        yield Setting(field.name, kind, many, default=field.default, option=field.metadata["option"])


def add_options(parser: argparse.ArgumentParser, command: Callable[..., Any]) -> None:
    for group in groups_of(command).values():
        for each in settings_of(group):
            if each.option.secret:
                parser.epilog = f"{parser.epilog or 'From variables only:'} {each.variable}, {each.option.help}."
            else:
                _add_option(parser, each)
    parser.add_argument("--config", metavar="FILE.toml", help=f"a file of settings; {PREFIX}* variables work too")


def _add_option(parser: argparse.ArgumentParser, each: Setting) -> None:
    option = each.option
    text = option.help.replace("%", "%%")
    if isinstance(each.default, str | int | float) and each.kind is not bool and each.default != "":
        text += f" (default: {each.default})"
    metavar = option.metavar or "|".join(map(str, get_args(each.kind))) or {int: "N", float: "X"}.get(each.kind)
    flags = [*filter(None, [option.short]), each.flag]
    if option.positional:
        needed = each.default is dataclasses.MISSING
        nargs: Any = ("+" if needed else "*") if each.many else (None if needed else "?")
        parser.add_argument(each.name, nargs=nargs, metavar=metavar or each.name.upper(), help=text)
    elif each.kind is bool:
        parser.add_argument(*flags, action=argparse.BooleanOptionalAction, help=text)
    else:
        parser.add_argument(*flags, action="append" if each.many else "store", metavar=metavar, help=text)


def read_config(path: Path, known: Collection[str]) -> dict[str, Any]:
    """The settings in a TOML file. One file may serve every command, so `known` are the settings of them all."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingError(f"{path}: {getattr(error, 'strerror', error)}") from error
    config = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key, value in config.items():
        if isinstance(value, dict):
            raise SettingError(f"{path}: settings stand at the top level; remove the line [{key}]")
        if key not in known:
            guess = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(key, known, 1))
            raise SettingError(f"{path}: there is no setting {key}{guess}")
    return config


def make_groups(
    command: Callable[..., Any], options: Mapping[str, Any], config: Mapping[str, Any], config_path: Path
) -> dict[str, Any]:
    """A command's arguments. One of type `Group | None` is None where a setting that it needs is not given."""
    hints = get_type_hints(command)
    groups = groups_of(command).items()
    return {name: _make_group(group, hints[name] is group, options, config, config_path) for name, group in groups}


def _make_group(
    group: Any, needed: bool, options: Mapping[str, Any], config: Mapping[str, Any], config_path: Path
) -> Any:
    """One group's settings. An option wins over a variable, that over the file, and the file over the default."""
    values = {}
    for each in settings_of(group):
        folder = Path()
        if (value := options.get(each.name)) is not None:
            where = each.name.upper() if each.option.positional else each.flag
        elif value := os.environ.get(each.variable):
            where = each.variable
            value = value.split(os.pathsep if each.kind is Path else ",") if each.many else value
        elif (value := config.get(each.name)) is not None:
            where, folder = f"{config_path}: {each.name}", config_path.parent
        elif each.default is dataclasses.MISSING:
            if not needed:
                return None
            raise SettingError(f"{each.option.short or each.flag} is required: {each.option.help}")
        else:
            continue
        if each.many:
            items = value if isinstance(value, list) else [value]
            values[each.name] = tuple(_convert(each, item, where, folder) for item in items)
        else:
            values[each.name] = _convert(each, value, where, folder)
    return group(**values)


def _convert(each: Setting, value: Any, where: str, folder: Path) -> Any:
    choices = {str(choice).lower(): choice for choice in get_args(each.kind)}
    text = str(value)
    try:
        if isinstance(value, list) or (each.kind is Path and (not text or "\0" in text)):
            raise ValueError
        if get_origin(each.kind) is Literal or each.kind is bool:
            return (choices or TRUTHS)[text.strip().lower()]
        result: Any = folder / Path(text).expanduser() if each.kind is Path else each.kind(text)
    except (KeyError, ValueError, RuntimeError):  # the last is for a ~name that is no user
        wanted = "one of " + ", ".join(map(str, choices.values())) if choices else KINDS[each.kind]
        raise SettingError(f"{where} must be {wanted}" + ("" if each.option.secret else f", not {text!r}")) from None
    if each.option.minimum is not None and not result >= each.option.minimum:
        raise SettingError(f"{where} must be at least {each.option.minimum}, not {text}")
    if each.option.maximum is not None and not result <= each.option.maximum:
        raise SettingError(f"{where} must be at most {each.option.maximum}, not {text}")
    return result
