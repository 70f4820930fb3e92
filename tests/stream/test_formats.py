"""The messages and the deduplicator, without a broker."""

from contextlib import closing, suppress
from dataclasses import fields
from itertools import accumulate, groupby
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.needs import PROJECT
from support.runs import unpacked
from taxastream.base.errors import InputError
from taxastream.classify.calls import Calls
from taxastream.kafka import calls_format, reads_format
from taxastream.kafka.deduplicator import Deduplicator, Span
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.taxonomy import Taxonomy
from taxastream.store.database import Store
from taxastream.store.worker import Ranges

COD = ("Chordata", "Actinopteri", "Gadiformes", "Gadidae", "Gadus", "Gadus morhua")
TAXONOMY, TAXA = Taxonomy.of([COD])


def called(sequences):
    batch = ReadBatch.of("Mühle\n2", ["a", "b"], ["ACGT", "GG"], ["IIII", "##"])
    columns = [[0, 3], [0, 1], [TAXA[COD], 0], [0.9, np.nan], [0.1, 0], [TAXA[COD], 0], [0.99, np.nan], [98.5, np.nan]]
    calls = Calls(*map(np.array, columns, calls_format.COLUMNS.values()))
    spans, versions = [Span("file", 4, 6, 2, ("file", 3))], {"model": "m", "library": "l"}
    return calls_format.Called(batch, calls, np.array([0.01, np.nan]), spans, versions, sequences)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40), st.integers(1, 9), st.booleans())))
def test_the_deduplicator_lets_each_number_through_once(messages):
    spans = [Span(source, at, at + (reads if each else 1), reads) for source, at, reads, each in messages]
    seen, expected = set(), []
    for span in spans:
        numbers = [(span.source, min(span.start + read, span.stop - 1)) for read in range(span.reads)]
        expected += [number not in seen for number in numbers]
        seen.update(numbers)
    with closing(Store.connect(":memory:")) as store:
        store.begin()
        ranges = Ranges(store, "counted")
        found = [*Deduplicator(ranges).enter(spans[:3]), *Deduplicator(ranges).enter(spans[3:])]
        rows = len(list(ranges))
    assert found == expected
    assert rows == sum((source, number - 1) not in seen for source, number in seen)


@pytest.mark.parametrize("sequences", [True, False])
def test_calls_come_back_as_they_went(sequences):
    sent = called(sequences)
    message = calls_format.decode(calls_format.Encoder(TAXONOMY).calls("monday", sent))
    back = message.called
    assert (message.run, back.spans, back.versions, back.sequences) == ("monday", sent.spans, sent.versions, sequences)
    assert unpacked(back.batch) == [(name, sample, bases * sequences) for name, sample, bases in unpacked(sent.batch)]
    for column in fields(Calls):
        np.testing.assert_array_equal(getattr(back.calls, column.name), getattr(sent.calls, column.name))


def test_the_reader_in_the_manual_gives_names_without_the_library():
    page = (PROJECT / "docs/kafka-messages.md").read_text()
    scope = {}
    exec(page.partition("```python")[2].partition("```")[0], scope)
    assert list(scope["names"](calls_format.Encoder(TAXONOMY).calls("monday", called(False)))) == [
        ("a", "Mühle\n2", list(COD)),
        ("b", "Mühle\n2", [""] * 6),
    ]


@given(st.data())
def test_damaged_calls_are_refused_or_whole(data):
    value = bytearray(calls_format.Encoder(TAXONOMY).calls("monday", called(True)))
    with pytest.raises(InputError):
        calls_format.decode(bytes(value[: data.draw(st.integers(0, len(value) - 1))]))
    value[data.draw(st.integers(0, len(value) - 1))] = data.draw(st.integers(0, 255))
    with suppress(InputError):
        if back := calls_format.decode(bytes(value)).called:
            assert len(back.batch) == len(back.calls) == len(back.batch.offsets) - 1 == 2


@given(st.lists(st.sampled_from([0, 1, 700, 200_000, 600_000]), min_size=1, max_size=8), st.booleans())
def test_the_feeder_s_messages_hold_each_read_once_and_fit_a_default_broker(lengths, qualities):
    texts = [["ACGT"[at % 4] * length for at, length in enumerate(lengths)], ["I" * length for length in lengths]]
    batch = ReadBatch.of("pond", [f"r{at}" for at in range(len(lengths))], *texts[: 1 + qualities])
    back = []
    for value, reads in reads_format.encode(batch, range(len(batch))):
        assert reads == 1 or len(value) <= reads_format.MESSAGE_BYTES
        message = SimpleNamespace(key=b"pond", value=value, headers=[], partition=0, offset=0)
        back += unpacked(reads_format.decode(message, "id").batch)
    assert back == unpacked(batch)


LINES = st.sampled_from([b"@a\n", b">b\n", b"AC\n", b"+\n", b"@I\n", b"\n", b"AC", b"\r\n"])
VALUES = st.sampled_from([b"@a\nAC\n+\nII\n", b"@b\nG\n+\n@", b"@c\n\n+\n\n", b">c\nAC\nGT\n", b">d\r\nT"])


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(1, 2), VALUES | st.lists(LINES, max_size=5).map(b"".join)), max_size=5))
def test_messages_that_are_parsed_together_give_the_reads_and_numbers_that_each_gives_alone(sent):
    def numbered(reads):
        numbers = [(span.source, number) for span in reads.spans for number in range(span.start, span.stop)]
        return list(zip(numbers, unpacked(reads.batch), strict=True))

    messages = [
        SimpleNamespace(key=b"pond", value=value, headers=[], partition=0, offset=offset)
        for offset, (_, value) in zip(accumulate(step for step, _ in sent), sent, strict=True)
    ]
    for alike in (list(each) for _, each in groupby(messages, reads_format.kind_of)):
        if together := reads_format.decode_singles(alike, "id"):
            assert numbered(together) == [read for each in alike for read in numbered(reads_format.decode(each, "id"))]
        else:
            assert len(alike) < 2 or {each.value for each in alike} != {b"@a\nAC\n+\nII\n"}
