import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.runs import Taken, dna, fastq, put, read, some_reads, turned, unpacked
from taxastream.reads.inputs import Inputs
from taxastream.reads.pairs import GAP, MIN_SCORE, merge
from taxastream.sequence.batch import ReadBatch

INSERTS = some_reads(3, length=150)
FIRST = fastq((f"{name} 1:N:0:1", bases[:100]) for name, bases in INSERTS)
SECOND = fastq((f"{name} 2:N:0:1", turned(bases)[:100]) for name, bases in INSERTS)


def merged(first, second, qualities=None):
    qualities = qualities or ["I" * len(first), "I" * len(second)]
    batch = merge(*(ReadBatch.of("s", ["r"], [mate], [q]) for mate, q in zip((first, second), qualities, strict=True)))
    assert len(batch.qualities) == len(batch.bases)
    return unpacked(batch)[0][2]


@given(st.integers(30, 300 - MIN_SCORE), st.integers())
def test_mates_that_overlap_give_the_insert_without_adapters(length, seed):
    insert = dna(length, seed)
    assert merged((insert + dna(150, "one"))[:150], (turned(insert) + dna(150, "other"))[:150].lower()) == insert


@given(st.integers(300, 700), st.integers())
def test_mates_that_do_not_overlap_are_one_read_with_a_gap(length, seed):
    insert = dna(length, seed)
    assert merged(insert[:150], turned(insert)[:150]) == insert[:150] + "N" * GAP + insert[-150:]


def test_the_better_quality_wins_a_mismatch():
    insert = "A" + dna(60, 1)
    wrong = "C" + insert[1:]
    assert merged(wrong, turned(insert), ["#" * 61, "I" * 61]) == insert
    assert merged(insert, turned(wrong), ["I" * 61, "#" * 61]) == insert


@pytest.mark.parametrize(
    "names",
    [
        ("a_S1_L001_R1_001.fastq.gz", "a_S1_L001_R2_001.fastq.gz"),
        ("a_0_L001_R1_001.fastq.gz", "a_1_L001_R2_001.fastq.gz"),
        ("a.R1.fq", "a.R2.fq"),
        ("a_1.fastq", "a_2.fastq"),
        ("a_fw.fastq", "a_rv.fastq"),
        ("aF.fastq", "aR.fastq"),
    ],
)
def test_mates_are_found_by_name(tmp_path, names):
    paths = [put(tmp_path / name, content) for name, content in zip(names, (FIRST, SECOND), strict=True)]
    assert read(tmp_path).reads == read(*reversed(paths)).reads == [(name, "a", bases) for name, bases in INSERTS]


@pytest.mark.parametrize("names", [("a_R1", "a_R2"), ("a_1", "a_2")])
def test_replicates_are_not_mates(tmp_path, names):
    for name in names:
        put(tmp_path / f"{name}.fastq", fastq(some_reads(1, name)))
    assert read(tmp_path).samples == list(names)


def test_a_mate_that_comes_later_is_waited_for(tmp_path):
    put(tmp_path / "a_R1.fastq", FIRST)
    inputs = Inputs([tmp_path])
    taken = Taken(inputs.read(final=False))
    for content, count in ((SECOND[:20], 0), (SECOND[:300], 1), (SECOND, 3)):
        put(tmp_path / "a_R2.fastq", content)
        inputs.poll()
        assert len(taken.take(inputs.read(final=False)).reads) == count
    assert taken.reads == [(name, "a", bases) for name, bases in INSERTS]
    (tmp_path / "a_R2.fastq").touch()
    assert not Taken(Inputs([tmp_path], positions=taken.positions).read()).reads


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (SECOND.replace(b"r2", b"x2"), "record 3: its mate in a_R2.fastq has another id"),
        (SECOND[: SECOND.index(b"@r2")], "a_R2.fastq ends after 2 records, before its mate does"),
        (SECOND[:-30], "a_R2.fastq, record 3: "),
    ],
)
def test_mates_out_of_step_are_a_problem(tmp_path, second, problem):
    taken = read(put(tmp_path / "a_R1.fastq", FIRST), put(tmp_path / "a_R2.fastq", second))
    assert taken.ids == ["r0", "r1"]
    assert problem in "".join(taken.problems.values())
