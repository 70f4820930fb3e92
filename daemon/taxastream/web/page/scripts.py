"""The linker that makes one script of the page's ES modules, since report.html has to be a single file."""

import re
from importlib.resources import files
from importlib.resources.abc import Traversable

_FOLDER = files(__package__)
_IMPORT = re.compile(r'^import \{ (\w+(?:, \w+)*) \} from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function|async function) (\w+))", re.MULTILINE)


def bundle(folder: Traversable = _FOLDER) -> str:
    """app.js and the modules that it needs, each in a scope of its own and after those that it imports."""
    linked: list[str] = []
    exports: dict[str, list[str]] = {}

    def link(module: str, *importers: str) -> None:
        if module in importers:
            raise ImportError(f"the scripts import in a cycle: {' -> '.join((*importers, module))}")
        source = (folder / f"{module}.js").read_text("utf-8")
        for names, other in _IMPORT.findall(source):
            if other not in exports:
                link(other, *importers, module)
            if missing := set(names.split(", ")).difference(exports[other]):
                raise ImportError(f"{module}.js imports {min(missing)}, which {other}.js does not export")
        exports[module], body = _EXPORT.findall(source), _EXPORT.sub("", _IMPORT.sub(r"const { \1 } = $\2;", source))
        if unknown := re.search(r"^(import|export)\b.*", body, re.MULTILINE):
            raise ImportError(f"{module}.js has a form that the linker does not know: {unknown[0]}")
        linked.append(f"const ${module} = (() => {{\n{body}return {{ {', '.join(exports[module])} }};\n}})();\n")

    link("app")
    return f'(() => {{\n"use strict";\n{"".join(linked)}}})();\n'
