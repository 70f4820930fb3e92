"""The page's ES modules, and the linker that makes one script of them."""

import re
from graphlib import TopologicalSorter
from importlib.resources import files

import pytest

from taxastream.web.page.scripts import bundle

SCRIPTS = {
    file.name: file.read_text("utf-8") for file in files("taxastream.web.page").iterdir() if file.name.endswith(".js")
}
IMPORT = re.compile(r'^import \{(.*)\} from "\./(.*)";$', re.MULTILINE)
TOKEN = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|\.\.\.|[\w$]+|\S')
TEMPLATE_TEXT = re.compile(r"(?:\\.|[^\\])*?(`|\$\{)")


def tokens(source):
    """Without comments and the text of template literals. A regular expression must hold no quote or brace."""
    position, braces = 0, []
    while match := TOKEN.search(source, position):
        token, position = match[0], match.end()
        if token == "{":
            braces.append(token)
        elif token == "`" or (token == "}" and braces.pop() == "${"):
            text = TEMPLATE_TEXT.match(source, position)
            position = text.end()
            if text[1] == "${":
                braces.append("${")
        if not token.startswith(("//", "/*")):
            yield token


def variables(source):
    """The words of the code, less its imports, properties and the keys of objects. Scopes are not told apart."""
    code = ["", *tokens(IMPORT.sub("", source)), ""]
    return {
        token
        for before, token, after in zip(code, code[1:], code[2:], strict=False)
        if token.isidentifier() and before != "." and not (before in ("{", ",") and after == ":")
    }


def declared(source):
    """The names at the top level."""
    statements = re.findall(r"^(?:export )?(?:const|let|(?:async )?function) (\w+)(.*)", source, re.MULTILINE)
    return {name for first, rest in statements for name in (first, *re.findall(r", (\w+) = ", rest.partition("(")[0]))}


def imported(source):
    return {name for names, _ in IMPORT.findall(source) for name in re.findall(r"\w+", names)}


def link(folder, **modules):
    for name, source in modules.items():
        (folder / f"{name}.js").write_text(source)
    return bundle(folder)


def test_variables_are_told_from_text_properties_and_keys():
    source = 'a.no({ no: b, c, ...d }, "no", `no ${e({ no: `${f}` }, g)} no`, h ? i : j); /* no */ // no'
    assert variables(source) == set("abcdefghij")


@pytest.mark.parametrize("script", sorted(SCRIPTS))
def test_a_script_imports_each_name_that_it_uses_from_another(script):
    """A local variable that is named like another script's top-level one fails too: give it another name."""
    source, everywhere = SCRIPTS[script], set().union(*map(declared, SCRIPTS.values()))
    assert not (variables(source) & everywhere) - declared(source) - imported(source)


@pytest.mark.parametrize("script", sorted(SCRIPTS))
def test_a_script_uses_each_name_that_it_imports(script):
    assert not imported(SCRIPTS[script]) - variables(SCRIPTS[script])


def test_the_scripts_have_no_cycle_and_only_the_entry_point_is_imported_by_none():
    graph = {script: {other for _, other in IMPORT.findall(source)} for script, source in SCRIPTS.items()}
    TopologicalSorter(graph).prepare()
    assert graph.keys() - set().union(*graph.values()) == {"app.js"}
    assert bundle().count("\nconst $") == len(SCRIPTS)


def test_each_module_is_linked_once_after_its_imports_and_gives_only_its_exports(tmp_path):
    script = link(
        tmp_path,
        app='import { b } from "./second.js";\nimport { a, f, g } from "./first.js";\n',
        second='import { a } from "./first.js";\nexport const b = a;\n',
        first="const own = 1;\nexport const a = own;\nexport function f() {}\nexport async function g() {}\n",
        unused="export const c = 1;\n",
    )
    assert script.splitlines() == [
        *("(() => {", '"use strict";'),
        *("const $first = (() => {", "const own = 1;", "const a = own;", "function f() {}", "async function g() {}"),
        *("return { a, f, g };", "})();"),
        *("const $second = (() => {", "const { a } = $first;", "const b = a;", "return { b };", "})();"),
        *("const $app = (() => {", "const { b } = $second;", "const { a, f, g } = $first;", "return {  };", "})();"),
        "})();",
    ]


@pytest.mark.parametrize(
    ("app", "other", "message"),
    [
        ('import { a, b } from "./other.js";', "export const a = 1;\nconst b = 2;", "imports b, which other.js does"),
        ('import { a } from "./other.js";', 'import { b } from "./app.js";', "cycle: app -> other -> app"),
        ('import { a } from "./app.js";', "", "cycle: app -> app"),
        ('import { a as b } from "./other.js";', "export const a = 1;", "does not know: import { a as b }"),
        ('import * as other from "./other.js";', "", "does not know: import * as other"),
        ('import { a } from "./other.js";', "export let a = 1;", "other.js has a form"),
        ("export default 1;", "", "does not know: export default"),
    ],
)
def test_the_linker_refuses(tmp_path, app, other, message):
    with pytest.raises(ImportError, match=re.escape(message)):
        link(tmp_path, app=app, other=other)


def test_the_linker_names_a_module_that_is_missing(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"other\.js"):
        link(tmp_path, app='import { a } from "./other.js";')
