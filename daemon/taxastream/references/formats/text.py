"""Opening a reference file, and tidying the text that comes out of it."""

import io
import json
import lzma
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, cast

from isal.igzip_lib import IsalError
from xopen import xopen

from taxastream.base.errors import InputError


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, unpacked."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield cast(io.BufferedReader, file)
    except (OSError, EOFError, UnicodeError, zlib.error, IsalError, lzma.LZMAError) as error:  # type: ignore[misc]
        raise InputError(f"{path} can't be read: {getattr(error, 'strerror', None) or error}") from error


def as_text(file: io.BufferedReader) -> TextIO:
    """The file as text. Exports mix encodings, so stray bytes pass, and `plain` decodes those in names."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")


def plain(text: str) -> str:
    """The text without accents, invisible characters or quotes around it, and with single spaces."""
    if not text.isascii():
        from ftfy import guess_bytes

        letters = unicodedata.normalize("NFKD", guess_bytes(text.encode(errors="surrogateescape"))[0])
        text = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return " ".join(text.split()).strip('" ')


def bases(sequence: str) -> str:
    """The sequence without gaps and spaces."""
    if not sequence.isascii():
        sequence = plain(sequence).encode("ascii", "replace").decode()
    return sequence.replace("-", "").replace(".", "").replace(" ", "").strip()
