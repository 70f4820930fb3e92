import random

import edlib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.runs import FORWARD, REVERSE, dna, fastq, put, read, table, turned, unpacked
from taxastream.reads import primer_matches
from taxastream.reads.samples import End, SampleSheet, TagPair
from taxastream.reads.sheets import read_sheets
from taxastream.reads.tags import Demultiplexer, _patterns
from taxastream.sequence.batch import NO_SAMPLE, ReadBatch

TAGS = [dna(13, number) for number in range(200)]
INSERT = dna(300, "insert")


def sheet_of(pairs, primers=(FORWARD, REVERSE)):
    return SampleSheet(
        tags=[TagPair(name, "", End(primers[0], one), End(primers[1], other)) for name, one, other in pairs]
    )


PLATE = Demultiplexer(sheet_of((f"{f}-{r}", TAGS[f], TAGS[r]) for f in range(100) for r in range(100, 200)))


def amplicon(forward, reverse, insert=INSERT, primers=(FORWARD, REVERSE)):
    return forward + primers[0] + insert + turned(reverse + primers[1])


def split(sequence, demultiplexer=PLATE):
    return unpacked(demultiplexer(ReadBatch.of("file", ["r"], [sequence], ["I" * len(sequence)])))


def sample_of(sequence, demultiplexer=PLATE):
    [(_, sample, _)] = split(sequence, demultiplexer)
    return sample


def with_error(sequence, rng):
    at = rng.randrange(len(sequence))
    return sequence[:at] + rng.choice(["", "A", "C", "G" + sequence[at]]) + sequence[at + 1 :]


@given(
    st.integers(0, 4),
    st.text("ACGT", max_size=30),
    st.lists(st.text("ACGT", min_size=4, max_size=20), min_size=1, max_size=20),
)
def test_the_nearest_tag_is_that_of_least_edit_distance(free, text, tags):
    starts = [text[::-1][start:] for start in range(free + 1)]
    distances = [min(edlib.align(tag[::-1], each, "SHW")["editDistance"] for each in starts) for tag in tags]
    least = min(distances)
    codes, patterns = primer_matches.CODES[list(text[::-1].encode())], _patterns(tags, [64] * len(tags))
    expected = distances.index(least) if distances.count(least) == 1 else -1
    scratch = primer_matches.tag_scratch(patterns)
    assert primer_matches.nearest_tag(codes, free, patterns, 0, len(tags), scratch) == (expected, least)


@given(st.integers(0, 99), st.integers(100, 199), st.booleans(), st.randoms())
def test_one_of_10000_pairs_is_found_through_errors_on_either_strand(f, r, turn, rng):
    ends = [with_error(each, rng) for each in (TAGS[f], TAGS[r], FORWARD, REVERSE)]
    sequence = dna(30, 1) + amplicon(*ends[:2], primers=ends[2:]) + dna(20, 2)
    [(_, sample, bases)] = split(turned(sequence) if turn else sequence)
    assert sample == f"{f}-{r}"
    assert (turned(INSERT) if turn else INSERT)[1:-1] in bases
    assert len(bases) <= len(INSERT) + 2


def test_a_tie_an_unknown_pair_and_a_lost_tag_have_no_sample():
    near = ["ACGTTGCAAGTC", "ACGATGCAAGAC"]
    tags = Demultiplexer(sheet_of([("a", near[0], TAGS[0]), ("b", near[1], TAGS[0]), ("c", TAGS[1], TAGS[2])]))
    assert split(amplicon(near[1], TAGS[0]), tags) == [("r", "b", INSERT)]
    for sequence in (amplicon("ACGATGCAAGTC", TAGS[0]), amplicon(near[0], TAGS[2]), amplicon(TAGS[1], ""), "A", ""):
        assert split(sequence, tags) == [("r", NO_SAMPLE, sequence)]
    assert tags.close_tags(2) == [(2, near[1], near[0])]


def test_a_concatemer_is_split_and_a_fold_back_is_used_once():
    one, other = amplicon(TAGS[0], TAGS[100]), amplicon(TAGS[1], TAGS[101], dna(200, 1))
    assert split(one + "TT" + turned(other)) == [("r", "0-100", INSERT), ("r#2", "1-101", turned(dna(200, 1)))]
    assert split(one + turned(one)) == [("r", "0-100", INSERT)]


def test_the_outer_tags_of_a_concatemer_are_not_a_pair():
    assert sample_of(amplicon(TAGS[0], "") + amplicon("", TAGS[101])) == NO_SAMPLE


@pytest.mark.parametrize(
    "primers", ["GGWACWRGWTGRACWITITAYCCYCC,TAIACYTCIGGRTGICCRAARAAYCA", "mlCOIintF-XT,jgHCO2198", ","]
)
def test_primers_may_be_degenerate_named_or_left_out(tmp_path, primers):
    path = put(tmp_path / "s.csv", f"sample,tag_f,tag_r,primer_f,primer_r\na,{TAGS[0]},{TAGS[1]},{primers}")
    sequence = amplicon(*TAGS[:2], primers=("GGTACAAGTTGGACAGTCTACCCTCC", "TAGACTTCCGGATGGCCGAAGAATCA"))
    assert split(sequence.lower(), Demultiplexer(read_sheets([path]))) == [("r", "a", INSERT.lower())]


def test_tags_at_one_end_only():
    tags = Demultiplexer(sheet_of([("a", TAGS[0], ""), ("b", TAGS[1], "")]))
    assert sample_of(amplicon(TAGS[1], ""), tags) == "b"


def test_libraries_may_reuse_tags(tmp_path):
    rows = [f"{pool}\t{pool}-a\t{TAGS[0]}:{TAGS[1]}\t{FORWARD}\t{REVERSE}\n" for pool in ("one", "two")]
    for pool in ("one", "three", "two"):
        put(tmp_path / f"{pool}.fastq", fastq([("r", amplicon(*TAGS[:2]))]))
    sheet = read_sheets([put(tmp_path / "filter.tsv", "".join(rows))])
    assert read(tmp_path, sheet=sheet).samples == ["one-a", NO_SAMPLE, "two-a"]


def test_tags_may_split_one_barcode_and_leave_another_whole(tmp_path):
    names = put(tmp_path / "names.csv", "barcode,alias\n1,plate\n2,pond")
    tags = put(tmp_path / "tags.csv", f"barcode,sample,tags\n1,well,{TAGS[0]}:{TAGS[1]}")
    for number in (1, 2, 3):
        put(tmp_path / f"barcode0{number}/a.fastq", fastq([("r", amplicon(*TAGS[:2]))]))
    assert read(tmp_path, sheet=read_sheets([names, tags])).samples == ["well", "pond", NO_SAMPLE]


def test_a_read_does_not_depend_on_its_batch():
    rng = random.Random(1)
    reads = [amplicon(TAGS[number], TAGS[100 + number]) * rng.randint(0, 3) for number in range(20)]
    together = unpacked(PLATE(ReadBatch.of("file", ["r"] * 20, reads)))
    assert together == [part for each in reads for part in split(each)]


@pytest.mark.parametrize("sheets", [["tags.tsv"], ["tags.tsv", "primers.tsv"]])
def test_real_specimens_get_their_wells(data, sheets):
    folder = data / "reads/r10_bip_specimens"
    taken = read(folder / "BAI109_demo.fastq.gz", sheet=read_sheets([folder / name for name in sheets]))
    given = dict(zip(taken.ids, taken.samples, strict=True))
    wells = [(given[row["read_id"]], row["sample"]) for row in table(folder / "truth_reads.tsv") if row["sample"]]
    assert sum(got == true for got, true in wells) >= 0.95 * len(wells) > 0
    assert sum(got not in (true, NO_SAMPLE) for got, true in wells) < 0.005 * len(wells)
