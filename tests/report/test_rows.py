import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from taxastream.base.tsv import cell
from taxastream.classify.calls import Calls, Reason, Status
from taxastream.output.reads import ReadRows
from taxastream.sequence.batch import ReadBatch
from taxastream.sequence.taxonomy import Taxonomy

TAXONOMY, _ = Taxonomy.of([("Chordata", "", "=Gadi", "Gadidae", "Gadus", "Gadus mörhua"), ("Arthropoda", *[""] * 5)])
TAXA = st.integers(0, len(TAXONOMY.names) - 1)
NAN = st.just(float("nan"))
READS = st.tuples(
    st.text('ab=-" \t\né\u2028', max_size=4),
    st.sampled_from(Status),
    st.sampled_from(Reason),
    TAXA,
    TAXA,
    st.integers(-1000, 1000).map(lambda n: n / 1000) | NAN,
    st.integers(0, 1000).map(lambda n: n / 10) | NAN,
)


@given(st.lists(READS, min_size=1), st.text(max_size=5))
def test_the_rows_are_the_cells_written_one_by_one(reads, sample):
    ids, status, reason, taxon, nearest, similarity, identity = zip(*reads, strict=True)
    codes, numbers = np.array([status, reason], np.uint8), np.array([similarity, identity], np.float32)
    calls = Calls(*codes, np.array(taxon), numbers[0], numbers[0], np.array(nearest), *numbers)
    expected = [
        [
            *map(cell, [name, sample, status.name.lower(), *TAXONOMY.lineage(taxon)]),
            *(text.replace("nan", "") for text in (f"{similarity:.3f}", f"{identity:.1f}")),
            cell(TAXONOMY.names[nearest]),
            reason.name.lower() if reason else "",
        ]
        for name, status, reason, taxon, nearest, similarity, identity in reads
    ]
    rows = ReadRows(TAXONOMY)(ReadBatch.of(sample, ids, [""] * len(ids)), calls)
    assert [row.split("\t") for row in rows.decode().split("\n")[:-1]] == expected
