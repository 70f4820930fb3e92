import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.survey import Surveyed, bee, fly, mixed, reads_of, relative, stranger, survey
from taxastream.cluster import assign, clusters
from taxastream.sequence.batch import UNCLASSIFIED
from taxastream.store.alerts import alert_json


def test_an_unknown_animal_is_one_alert_that_rises_through_its_levels():
    reads, run = reads_of(stranger(), 400), Surveyed()
    assert not run.add(reads[:9]).events
    assert [event.level for event in run.add(reads[9:10]).events] == ["provisional"]
    assert [event.level for event in run.add(reads[10:24]).events] == ["provisional"]
    assert [event.level for event in run.add(reads[24:25]).events] == ["provisional", "confirmed"]
    assert [event.reads for event in run.add(reads[25:]).finish().events] == [10, 25, 400]
    assert len(run.alerts) == 1


def test_an_alert_carries_its_evidence():
    [alert] = survey(mixed(reads_of(stranger(), 40), reads_of(fly(), 40))).alerts
    line = json.loads(alert_json(alert), parse_constant=pytest.fail)
    assert (line["kind"], line["sample"], line["consensus"]) == ("novel", "pond", stranger())
    assert (line["lineage"]["class"], line["lineage"]["species"]) == ("Insecta", "")
    assert len(line["nearest"]) == 5
    assert line["similarity"] == line["nearest"][0]["similarity"] < 0.9
    assert line["identity"] is None  # the library that ships has no sequences
    assert {name for name, check in line["checks"].items() if check["passed"]} == {
        *("animal", "consensus", "stop_codons", "frameshift", "decay", "chimera", "cross_talk", "controls"),
        *("translation", "nuclear_copy"),
    }
    assert line["summary"].startswith("Not in the library")


def test_the_same_animal_is_linked_across_samples():
    variant = relative(stranger(), 0.01, seed=3)
    groups = [
        reads_of(stranger(), 60, sample="a"),
        reads_of(variant, 40, sample="b"),
        reads_of(stranger(1), 40, sample="b"),
    ]
    alerts = {alert.consensus: alert for alert in survey(mixed(*groups)).alerts}
    first, second, other = alerts[stranger()], alerts[variant], alerts[stranger(1)]
    assert first.animal == second.animal != other.animal
    assert first.links == [{"sample": "b", "taxon_id": second.taxon_id, "reads": 40}]
    assert not other.links


def test_priority_follows_level_and_reads():
    groups = [reads_of(stranger(), count, sample=str(count)) for count in (15, 30, 200)]
    few, some, many = sorted(survey(mixed(*groups)).alerts, key=lambda alert: alert.reads)
    assert 0 < few.priority <= 50 < some.priority < many.priority <= 100


@pytest.mark.parametrize(
    ("later", "cause"),
    [({"count": 20, "sample": "blank"}, "controls"), ({"count": 1500, "sample": "river"}, "cross_talk")],
)
def test_later_evidence_withdraws_an_alert_while_the_run_goes_on(later, cause):
    run = Surveyed(controls={"blank"}).add(reads_of(stranger(), 30)).add(reads_of(stranger(), **later))
    events = [event for event in run.events if event.sample == "pond"]
    assert [event.level for event in events] == ["provisional", "confirmed", "withdrawn"]
    assert len({event.id for event in events}) == 1
    assert cause in events[-1].summary
    assert "blank" not in {event.sample for event in run.finish().events}


def test_a_chimera_is_withdrawn_when_its_parents_turn_up():
    run = Surveyed().add(reads_of(fly()[:300] + bee()[300:], 30)).add(reads_of(fly(), 100) + reads_of(bee(), 100))
    assert [event.level for event in run.events] == ["provisional", "confirmed", "withdrawn"]


def test_tag_jumps_into_a_control_do_not_veto_their_source():
    reads = mixed(reads_of(stranger(), 600), reads_of(stranger(), 12, sample="blank"))
    [alert] = survey(reads, controls={"blank"}).alerts
    assert (alert.sample, alert.level) == ("pond", "confirmed")
    assert "12 reads in blank" in alert.checks["controls"]["detail"]


def test_unclassified_reads_neither_repeat_nor_veto_a_sample():
    groups = [
        reads_of(stranger(), 30),
        reads_of(stranger(), 1200, sample=UNCLASSIFIED),
        reads_of(stranger(1), 30, sample=UNCLASSIFIED),
    ]
    standing = {
        (alert.sample, alert.consensus) for alert in survey(mixed(*groups)).alerts if alert.level != "withdrawn"
    }
    assert standing == {("pond", stranger()), (UNCLASSIFIED, stranger(1))}


def test_runs_with_one_sample_name_have_their_own_ids():
    [first], [second] = (survey(reads_of(stranger(), 12, seed=seed)).alerts for seed in (1, 2))
    assert first.id != second.id


def test_a_few_reads_make_a_row_and_no_alert():
    result = survey(reads_of(stranger(), 5) + reads_of(fly(), 2))
    assert [(taxon.status, taxon.flags) for taxon in result.taxa] == [("novel", ["few_reads"])]
    assert not result.events


@pytest.fixture(scope="module")
def eventful():
    """Reads that split, merge, jump and form chimeras, and what comes of them in one go."""
    reads = mixed(
        reads_of(stranger(), 150, error=0.08),
        reads_of(relative(stranger(), 0.04, seed=5), 50, error=0.08),
        reads_of(relative(stranger(), 0.012, seed=6), 30, error=0.003),
        reads_of(fly(), 80),
        reads_of(fly()[:300] + stranger()[300:], 12),
        reads_of(stranger(), 4, sample="other"),
        reads_of(stranger(1), 26, sample="other"),
    )
    return reads, Surveyed().add(reads).finish()


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(1, 120), st.booleans(), st.booleans()), min_size=1, max_size=8))
def test_batches_restarts_and_early_finishes_change_nothing(eventful, steps):
    (reads, expected), run, done = eventful, Surveyed(), 0
    for count, finish, restart in steps:
        run.add(reads[done : done + count], size=count // 3 + 1)
        done += count
        if finish:
            run.finish()
        if restart:
            run.reopen()
    run.add(reads[done:]).finish().reopen()
    assert run.taxa == expected.taxa
    standing = [{alert.id: alert for alert in each.alerts if alert.level != "withdrawn"} for each in (run, expected)]
    assert standing[0] == standing[1]
    assert len(standing[0]) == 3


def test_what_is_rolled_back_comes_again_the_same():
    reads, run = reads_of(stranger(), 60), Surveyed()
    run.add(reads[:15]).store.commit()
    run.add(reads[15:]).store.execute("ROLLBACK")
    run.store.execute("BEGIN")
    run.reopen()
    assert run.add(reads[15:]).finish().alerts == survey(reads).alerts


def test_singletons_are_bounded_and_do_not_crowd_out_an_animal():
    junk = [read for seed in range(assign.MOST_SEEDS + 300) for read in [("pond", relative(fly(), 0.12, seed), "")]]
    animal = [(sample, bases, "") for sample, bases, _ in reads_of(stranger(), 30)]
    run = Surveyed().add(junk[:-100] + mixed(junk[-100:], animal)).finish()
    assert run.sequences == [stranger()]
    assert run.store.execute("SELECT count(*) FROM clusters").fetchone()[0] <= assign.MOST_SEEDS + 1
    assert run.store.execute("SELECT count(*) FROM kept_reads").fetchone()[0] <= assign.MOST_SEEDS + 30


def test_rare_chimeras_of_a_long_run_make_no_rows(monkeypatch):
    monkeypatch.setattr(clusters, "RARE", 0.02)
    groups = [
        reads_of(fly(), 900),
        reads_of(bee(), 900),
        reads_of(fly()[:300] + bee()[300:], 14),
        reads_of(stranger(), 14),
    ]
    assert survey(mixed(*groups)).sequences[2:] == [stranger()]
