from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.kafka import get
from taxastream.base.errors import SettingError
from taxastream.classify.calls import Status
from taxastream.metrics import SIMILARITIES, Metrics
from taxastream.web.server import serving

similarities = st.floats(-1, 1, width=32) | st.sampled_from([float("nan"), *SIMILARITIES])


@given(st.lists(st.tuples(st.sampled_from(Status), similarities)))
def test_the_metrics_count_each_read(reads):
    status, similarity = (np.array([read[at] for read in reads], kind) for at, kind in enumerate(("u1", "f4")))
    metrics = Metrics()
    metrics.count(SimpleNamespace(status=status, similarity=similarity))
    value = metrics.registry.get_sample_value
    for each in Status:
        assert value("taxastream_reads_total", {"status": each.name.lower()}) == sum(status == each)
    for bound in SIMILARITIES:
        assert value("taxastream_similarity_bucket", {"le": str(bound)}) == sum(similarity <= np.float32(bound))
    assert value("taxastream_similarity_count") == sum(~np.isnan(similarity))


def test_health_is_open_and_metrics_need_the_token():
    problems = ["stalled", None]
    with serving(Metrics(), 0, token="t0ken", health=problems.pop) as url:
        assert get(f"{url}/healthz") == (200, "ok\n")
        assert get(f"{url}/healthz") == (503, "stalled\n")
        assert [get(f"{url}/metrics", token)[0] for token in (None, "wrong", "t\xf6ken", "t0ken")] == [401] * 3 + [200]
        assert get(f"{url}/other", "t0ken")[0] == 404
    assert get(f"{url}/healthz")[0] is None


def test_an_open_address_without_a_token_and_a_port_in_use_are_refused():
    with pytest.raises(SettingError, match="TAXASTREAM_TOKEN"), serving(Metrics(), 0, "0.0.0.0"):
        pass
    with serving(Metrics(), 0) as url, pytest.raises(SettingError, match="can't serve on 127"):
        serving(Metrics(), int(url.rpartition(":")[2])).__enter__()
