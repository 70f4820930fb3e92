"""Seeded damage to a good file. FUZZ_SCALE=100 tries a hundred times as many cases, and FUZZ_SEED others."""

import os
import random

SCALE, SEED = int(os.environ.get("FUZZ_SCALE", 1)), os.environ.get("FUZZ_SEED", "0")
TOKENS = [
    *(bytes([letter]) for letter in b"\0\t\n\r \"'#,;:|=@>+-_./()[]<\\\x7f\x80\xff"),
    *(text.encode() for text in ("\r\n", "\n\n", "é", "\ufeff", "\u2028", "²", "٣", "İ", "ß", "1e999", "nan", "0")),
    *(b"9" * 30, b"9" * 5000, b"\xff\xff\xff\x7f", b"\0\0\0\0", b"N" * 70, b"sp.", b"//\n"),
]


def seeded(*name):
    return random.Random(repr((SEED, *name)))


def mutants(good, count=100):
    rng = seeded(good)
    for _ in range(count * SCALE):
        data = good
        for _ in range(rng.choice([1, 1, 2, 3, 8])):
            data = _mutated(data, rng)
        yield data


def _mutated(data, rng):
    start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
    stop, token = start + rng.choice([1, 1, 2, 4, 10, 60]), rng.choice(TOKENS)
    lines = data.splitlines(keepends=True) or [b""]
    line = rng.randrange(len(lines))
    return rng.choice(
        [
            data[:start] + rng.randbytes(1) + data[start + 1 :],
            data[:start] + token + data[start + len(token) :],
            data[:start] + token + data[start:],
            data[:start] + token + data[stop:],
            data[:start] + data[stop:],
            data[:other] + data[start:stop] + data[other:],
            data[:start] if rng.random() < 0.3 else data[:start] + data[start:stop].swapcase() + data[stop:],
            b"".join([*lines[:line], *rng.choices(lines, k=rng.choice([0, 1, 2])), *lines[line + 1 :]]),
        ]
    )
