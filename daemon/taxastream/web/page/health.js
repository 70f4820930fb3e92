// Two views of the run itself: Accumulation (whether it is worth going on) and Health.

import { BLUE, chart, chartPanel, histogram, lineChart, PALETTE, SHAPES } from "./charts.js";
import { clipped, count, duration, empty, h, note, number, numberCell, percent, present, shareCells, sum, table, tag } from "./dom.js";
import { nothingYet, pager, pair, panel, sampleName, sampleSearch, samplesMatching } from "./panels.js";
import { arrivalRate, detected, DETECTION_READS, extrapolate, ROUGH_TIMES } from "./rarefaction.js";
import { LIVE, state } from "./source.js";

const MOST_UNUSABLE = 0.3, MOST_OFF_TARGET = 0.5, LEAST_QUALITY = 9; // shares of the reads, and Phred
const MOST_LAG = 60, MOST_IDLE = 900; // seconds
const LEAST_JUDGED = 100; // reads under which their shares and quality raise no concern
const CURVES = 7, CURVE_STEPS = 24, RATE_BINS = 40;

export function accumulationView() {
  const query = sampleSearch(), paged = pager("samples", CURVES), curves = chart("Accumulation curves", "chart.tall");
  const listing = panel("Accumulation", ["abundance", "status"], () => {
    const { times, more, text, found, rough } = extrapolate(state);
    const richest = samplesMatching(query.value).filter(({ reads }) => reads).sort((a, b) => detected(b, 1) - detected(a, 1));
    const [samples, pages] = paged(richest, query.value);
    curves.element.hidden = !found || !samples.length;
    if (!found && state.abundance.fieldSamples.some(({ otus }) => otus.length)) return empty(`No taxon has the ${DETECTION_READS} reads that a curve needs.`);
    if (curves.element.hidden) return nothingYet(query.value);
    const legend = { display: true, position: "bottom", onClick: null, labels: { usePointStyle: true } };
    curves.draw(lineChart(samples.map((sample, at) => rarefactionCurve(sample, at, times)), "Reads of the sample", "Taxa detected", { plugins: { legend } }));
    const headings = ["Reads", "Taxa detected", `${more} would add`].map((name) => h("th.number", name));
    const rows = samples.map((sample) => [sampleName("th", sample),
      [number(sample.reads), number(detected(sample, 1)), (detected(sample, times) - detected(sample, 1)).toFixed(1)].map((value) => h("td.number", value))]);
    return [
      h("p.verdict", h("b", text), rough && " That is many times the reads so far, so the estimate is rough."),
      note(`A detection is a taxon with ${DETECTION_READS} reads or more in one sample. The marker is where a sample stands, and the dashed line is an estimate.`),
      table(["Sample", ...headings], rows), pages,
    ];
  }, query);
  listing.element.firstChild.after(curves.element);
  return [listing];
}

function rarefactionCurve(sample, at, times) {
  const reach = Math.min(times, ROUGH_TIMES), [colour] = PALETTE[at];
  const steps = Array.from({ length: CURVE_STEPS + 1 }, (_, step) => step / CURVE_STEPS);
  const shares = [...steps.map((step) => step ** 2), ...steps.slice(1).map((step) => 1 + step * (reach - 1))];
  return {
    label: sample.name.slice(0, 40),
    data: shares.map((share) => ({ x: Math.round(share * sample.reads), y: +detected(sample, share).toFixed(2) })),
    borderColor: colour, backgroundColor: colour, pointStyle: SHAPES[at], pointBorderWidth: 2,
    pointRadius: shares.map((_, step) => (step === CURVE_STEPS ? 6 : 0)),
    segment: { borderDash: ({ p0DataIndex }) => (p0DataIndex >= CURVE_STEPS ? [5, 4] : undefined) },
  };
}

/** A histogram's median: the lower edge of the bin that holds the middle read, or null. */
function median({ step, counts }) {
  let left = sum(counts) / 2;
  return left ? step * counts.findIndex((reads) => (left -= reads) <= 0) : null;
}

const isRunning = () => LIVE && state.status.state === "running" && !state.failure;
const idleSeconds = ({ now, timeline }) => (timeline.length ? now - timeline.at(-1).time : 0);
const lagOf = (status) => (status.timeline.length && idleSeconds(status) < 30 ? status.timeline.at(-1).lag : 0);

/** The run's problems as sentences, with the gravest first. */
export function concerns() {
  const { status, abundance } = state, { reads, by_status: by } = status, quality = median(status.qualities);
  const judged = reads >= LEAST_JUDGED, contaminated = abundance.samples.filter((sample) => sample.control && sample.otus.length);
  const failed = abundance.fieldSamples.filter((sample) => !sample.reads), sampleReads = sum(abundance.samples, (sample) => sample.reads);
  return present([
    status.trouble && `The worker is not well: ${status.trouble}.`,
    status.problems.map(({ source, problem }) => `Input was read only in part. ${source}: ${problem}`),
    contaminated.length > 0 && `Animal DNA in ${contaminated.length > 1 ? count(contaminated.length, "negative control") : `the negative control ${contaminated[0].name}`}.`,
    isRunning() && idleSeconds(status) > MOST_IDLE
      && `No reads have come for ${duration(idleSeconds(status))}. By default MinKNOW writes a file only once an hour.`,
    isRunning() && lagOf(status) > MOST_LAG && `The results are ${duration(lagOf(status))} behind the reads.`,
    failed.length > 0 && sampleReads >= LEAST_JUDGED * abundance.fieldSamples.length
      && `No reads in ${count(failed.length, "sample")}: ${failed.slice(0, 5).map(({ name }) => name).join(", ")}${failed.length > 5 ? ", …" : "."}`,
    judged && by.off_target > MOST_OFF_TARGET * reads && `${percent(by.off_target, reads)} of the reads are not animal COI.`,
    judged && by.unusable > MOST_UNUSABLE * reads && (abundance.untagged > by.unusable / 2
      ? `${percent(abundance.untagged, reads)} of the reads have no pair of tags that the sample sheet lists.`
      : `${percent(by.unusable, reads)} of the reads are too short, too poor or of no sample.`),
    judged && quality !== null && quality < LEAST_QUALITY && `The median read quality is only Q${quality}.`,
  ]);
}

export function healthView() {
  const NO_READS = "No reads yet.";
  const overTime = (name, values) => () => {
    const { timeline, now } = state.status;
    if (!timeline.length) return NO_READS;
    const start = timeline[0].time, span = Math.max(0.01, (isRunning() ? Math.ceil(now) : timeline.at(-1).time) - start);
    const [unit, seconds] = span < 300 ? ["Seconds", 1] : span < 3 * 3600 ? ["Minutes", 60] : ["Hours", 3600];
    const data = values(timeline, start, span).map(([time, y]) => ({ x: (time - start) / seconds, y }));
    return lineChart([{ label: name, data, pointRadius: data.length < 20 ? 3 : 0, backgroundColor: BLUE }], `${unit} since the start`, name);
  };
  const lag = overTime("Seconds behind", (timeline) => timeline.slice(1).map(({ time, lag }) => [time, lag]));
  const allAtOnce = ({ timeline } = state.status) =>
    !isRunning() && timeline.length && timeline.at(-1).time - timeline.at(-1).lag < timeline[0].time + 0.1;
  const distribution = (field, name, placeholder) => () =>
    state.status[field].counts.some(Boolean) ? histogram(state.status[field], name) : state.status.reads ? placeholder : NO_READS;
  return [
    panel("Run health", ["status", "abundance"], keyFigures),
    pair(panel("Reads by status", ["status"], statusTable), panel("Negative controls", ["abundance"], controlsTable(pager("controls", 6)))),
    pair(chartPanel("Rate", overTime("Reads a minute", rates)),
      chartPanel("Lag", () => (allAtOnce() ? "All reads were there from the start." : lag()))),
    pair(chartPanel("Read length", distribution("lengths", "Bases")),
      chartPanel("Read quality", distribution("qualities", "Mean Phred quality", "These reads came without qualities."))),
  ];
}

/** [time, reads a minute] at the middle of each of RATE_BINS equal parts of the span. */
function rates(timeline, start, span) {
  function readsAt(time) {
    const next = timeline.findIndex((point) => point.time > time);
    if (next < 0) return timeline.at(-1).reads;
    const before = timeline[next - 1], after = timeline[next];
    return before.reads + ((after.reads - before.reads) * (time - before.time)) / (after.time - before.time);
  }
  const width = span / RATE_BINS;
  return Array.from({ length: RATE_BINS }, (_, bin) => {
    const from = start + bin * width;
    return [from + width / 2, Math.round((60 * (readsAt(from + width) - readsAt(from))) / width)];
  });
}

function keyFigures() {
  const { status } = state, rate = arrivalRate(status), length = median(status.lengths), quality = median(status.qualities);
  const figures = present([
    { name: "Reads", value: number(status.reads) },
    rate && { name: "Arriving", value: `${number(60 * rate)} a minute` },
    isRunning() && status.reads > 0 && [
      { name: "Lag", value: duration(lagOf(status)) }, { name: "Last reads", value: `${duration(idleSeconds(status))} ago` }],
    length !== null && { name: "Median length", value: `${number(length)}–${number(length + status.lengths.step - 1)} bases` },
    quality !== null && { name: "Median quality", value: `Q${quality}` },
  ]);
  const notes = status.notes.map(({ source, note }) => h("li.soft", `${source}: ${note}`));
  return [
    h("dl.figures", figures.map(({ name, value }) => h("div", h("dt", name), h("dd", value)))),
    h("ul.concerns", concerns().map((text) => h("li", h("b.failed", "▲ "), text)), notes),
  ];
}

function statusTable() {
  const rows = Object.entries(state.status.by_status).map(([name, amount]) => [h("th", tag(name)), shareCells(amount, state.status.reads)]);
  return table(["Status", h("th.number", "Reads"), h("th.number", "Share"), h("td")], rows);
}

const controlsTable = (paged) => () => {
  const all = state.abundance.samples.filter((sample) => sample.control).sort((a, b) => b.otus.length - a.otus.length);
  const [shown, pages] = paged(all);
  if (!shown.length) return empty("No sample sheet marks a negative control.");
  const found = ({ otus }) => otus.slice(0, 4).map((row) => `${row.taxon.name} (${number(row.reads)})`).join(", ")
    + (otus.length > 4 ? ` and ${number(otus.length - 4)} more` : "");
  return [table(["Control", h("th.number", "Reads"), "Animals"], shown.map((sample) => [
    clipped("th", sample.name), numberCell(sample.reads),
    sample.otus.length ? h("td", h("b.failed", "▲ "), found(sample)) : h("td", h("b.passed", "✓ "), state.status.surveyed ? "None" : "Not surveyed"),
  ])), pages];
};
