"""The parser of FASTQ and FASTA text, held to dnaio."""

from io import BytesIO

import dnaio
from hypothesis import given
from hypothesis import strategies as st

from support.runs import unpacked
from taxastream.reads.text import parse, split

WORDS = st.text("abc@>+#;=/1", min_size=1, max_size=5)
READS = st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=3).map(" ".join), st.text("ACGTNacgu", max_size=70)))


@st.composite
def texts(draw):
    fastq, newline, text = draw(st.booleans()), draw(st.sampled_from(["\n", "\r\n"])), ""
    for header, bases in draw(READS.filter(len)):
        if fastq:
            text += f"@{header}\n{bases}\n+\n{draw(st.text('@+>#!~', min_size=len(bases), max_size=len(bases)))}\n"
        else:
            width = draw(st.integers(1, 80))
            text += f">{header}\n" + "".join(f"{bases[at : at + width]}\n" for at in range(0, len(bases), width))
    return text.replace("\n", newline).encode()


@given(texts())
def test_it_reads_what_dnaio_reads(text):
    expected, records = list(dnaio.open(BytesIO(text))), parse(text)
    assert unpacked(records.batch) == [(each.id, "", each.sequence) for each in expected]
    assert records.batch.qualities.tobytes().decode() == "".join(each.qualities or "" for each in expected)
    assert records.headers == "".join(f"{each.name}\n" for each in expected)
    assert (records.size, records.problem) == (len(text), None)


@given(texts(), st.data())
def test_a_text_that_goes_on_gives_only_whole_records(text, data):
    cut = data.draw(st.integers(0, len(text)))
    front = split(text[:cut], text[0], 1000, final=False)
    assert front.problem is None
    assert unpacked(front.batch) + unpacked(parse(text[front.size :]).batch) == unpacked(parse(text).batch)


def test_bytes_outside_ascii_stay_in_a_name_and_are_no_bases():
    assert unpacked(parse(">étang 1\nAC\xa0GT\n".encode()).batch) == [("étang", "", "AC??GT")]
