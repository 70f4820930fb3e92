"""What a run stores of its sample sheets: their digest, and each sample's metadata."""

import hashlib
import json
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from taxastream.reads import samples
from taxastream.reads.samples import Sample, SampleSheet


class End(NamedTuple):
    """This and TagPair have the released names, since the released digest is one of their `repr`."""

    primer: str
    tag: str


class TagPair(NamedTuple):
    sample: str
    pool: str
    forward: End
    reverse: End


TEXT = st.sampled_from(["", "a", "b"]) | st.text("a'\"\\%{},é骄\n\udc80", max_size=4)
ENDS = st.builds(End, TEXT, TEXT)
PAIRS = st.lists(st.builds(TagPair, TEXT, TEXT, ENDS, ENDS))


@given(st.dictionaries(TEXT, st.booleans(), min_size=1), st.dictionaries(TEXT, TEXT), PAIRS)
def test_the_digest_is_the_released_one(is_control, names, pairs):
    tags = [
        samples.TagPair(
            sample=pair.sample,
            pool=pair.pool,
            forward=samples.End(**pair.forward._asdict()),
            reverse=samples.End(**pair.reverse._asdict()),
        )
        for pair in pairs
    ]
    listed = {name: Sample(control=control, place="Mare") for name, control in is_control.items()}
    released = repr((sorted(names.items()), sorted(pairs), sorted(filter(is_control.get, is_control))))
    digest = SampleSheet(samples=listed, names=names, tags=tags).digest()
    assert digest == hashlib.sha256(released.encode()).hexdigest()[:12]


def test_no_sheet_has_no_digest():
    assert SampleSheet().digest() is None


def test_metadata_has_the_released_keys_in_their_order_and_only_what_is_set():
    full = Sample(control=True, place="Mare", latitude=0.0, longitude=-3.5, date="2024-02-01", positive_control=True)
    sheet = SampleSheet(samples={"full": full, "bare": Sample()})
    assert json.dumps(sheet.describe("full")) == (
        '{"control": true, "place": "Mare", "latitude": 0.0, "longitude": -3.5, "date": "2024-02-01", '
        '"positive_control": true}'
    )
    assert sheet.describe("bare") == sheet.describe("unlisted") == {}
