"""The page as one HTML file: live, when it asks the API, or as report.html, with the API's answers inside it."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from taxastream.web.page.scripts import bundle


def live_html() -> str:
    return "null".join(_shell(connect="'self'"))


def report_html(answers: Mapping[str, str]) -> str:
    """`answers` are JSON text, by route."""
    data = "{" + ",".join(f'"{route}":{text}' for route, text in answers.items()) + "}"
    return data.replace("<", "\\u003c").join(_shell(connect="'none'"))  # no name can end the element that holds it


@cache
def _shell(connect: str) -> list[str]:
    """What stands before and after the data. Its policy lets no script or style run but these."""
    folder = files(__name__)
    script = (folder / "vendor" / "chart.umd.min.js").read_text("utf-8") + "\n" + bundle()
    style = (folder / "style.css").read_text("utf-8")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    html = (folder / "index.html").read_text("utf-8")
    return html.replace("@POLICY@", policy).replace("@STYLE@", style).replace("@SCRIPT@", script).split("@DATA@")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
