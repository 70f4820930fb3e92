// Two views of the run itself: whether it is worth going on, and whether it is healthy.

const MOST_UNUSABLE = 0.3, MOST_OFF_TARGET = 0.5, LEAST_QUALITY = 9; // shares of the reads, and Phred
const MOST_LAG = 60, LONGEST_SILENCE = 900; // seconds
const LEAST_JUDGED = 100; // reads
const CURVES = 7, CURVE_STEPS = 24, RATE_BINS = 40;

function accumulationView() {
  const query = sampleSearch(), paged = pager("samples", CURVES), curves = chart("Accumulation curves", "chart.tall");
  const listing = panel("Accumulation", ["census", "status"], (redraw) => {
    const { times, more, text, found, rough } = outlook();
    const richest = samplesMatching(query.value).filter(({ reads }) => reads).sort((a, b) => detected(b, 1) - detected(a, 1));
    const [samples, pages] = paged(richest, redraw, query.value);
    curves.element.hidden = !found || !samples.length;
    if (!found && state.census.field.some(({ animals }) => animals.length)) return empty(`No taxon has the ${DETECTED} reads that a curve needs.`);
    if (curves.element.hidden) return nothingYet(query.value);
    const legend = { display: true, position: "bottom", onClick: null, labels: { usePointStyle: true } };
    curves.draw(lines(samples.map((sample, at) => curve(sample, at, times)), "Reads of the sample", "Taxa detected", { plugins: { legend } }));
    const headings = ["Reads", "Taxa detected", `${more} would add`].map((name) => h("th.number", name));
    const rows = samples.map((sample) => [sampleName("th", sample),
      [number(sample.reads), number(detected(sample, 1)), (detected(sample, times) - detected(sample, 1)).toFixed(1)].map((value) => h("td.number", value))]);
    return [
      h("p.verdict", h("b", text), rough && " That is many times the reads so far, so the estimate is rough."),
      note(`A detection is a taxon with ${DETECTED} reads or more in one sample. The marker is where a sample stands, and the dashed line is an estimate.`),
      table(["Sample", ...headings], rows), pages,
    ];
  }, query);
  listing.element.firstChild.after(curves.element);
  return [listing];
}

function curve(sample, at, times) {
  const reach = Math.min(times, FAR), colour = PALETTE[at][0];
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

/** The lower edge of the bin that holds the middle read, or null. */
function median({ step, counts }) {
  let left = sum(counts) / 2;
  return left ? step * counts.findIndex((reads) => (left -= reads) <= 0) : null;
}

const isGoing = () => LIVE && state.status.state === "running" && !state.failure;
const silence = ({ now, timeline }) => (timeline.length ? now - timeline.at(-1)[0] : 0);
const lagOf = (status) => (status.timeline.length && silence(status) < 30 ? status.timeline.at(-1)[2] : 0);

/** What is wrong, as sentences, with the gravest first. */
function concerns() {
  const { status, census } = state, { reads, by_status: by } = status, quality = median(status.qualities);
  const judged = reads >= LEAST_JUDGED, dirty = census.samples.filter((sample) => sample.control && sample.animals.length);
  const failed = census.field.filter((sample) => !sample.reads), tabled = sum(census.samples, (sample) => sample.reads);
  return present([
    status.trouble && `The worker is not well: ${status.trouble}.`,
    status.problems.map(({ source, problem }) => `Input was read only in part. ${source}: ${problem}`),
    dirty.length > 0 && `Animal DNA in ${dirty.length > 1 ? count(dirty.length, "negative control") : `the negative control ${dirty[0].name}`}.`,
    isGoing() && silence(status) > LONGEST_SILENCE
      && `No reads have come for ${duration(silence(status))}. By default MinKNOW writes a file only once an hour.`,
    isGoing() && lagOf(status) > MOST_LAG && `The results are ${duration(lagOf(status))} behind the reads.`,
    failed.length > 0 && tabled >= LEAST_JUDGED * census.field.length
      && `No reads in ${count(failed.length, "sample")}: ${failed.slice(0, 5).map(({ name }) => name).join(", ")}${failed.length > 5 ? ", …" : "."}`,
    judged && by.off_target > MOST_OFF_TARGET * reads && `${percent(by.off_target, reads)} of the reads are not animal COI.`,
    judged && by.unusable > MOST_UNUSABLE * reads && (census.untagged > by.unusable / 2
      ? `${percent(census.untagged, reads)} of the reads have no pair of tags that the sample sheet lists.`
      : `${percent(by.unusable, reads)} of the reads are too short, too poor or of no sample.`),
    judged && quality !== null && quality < LEAST_QUALITY && `The median read quality is only Q${quality}.`,
  ]);
}

function healthView() {
  const NO_READS = "No reads yet.";
  const over = (name, values) => () => {
    const { timeline, now } = state.status;
    if (!timeline.length) return NO_READS;
    const start = timeline[0][0], span = Math.max(0.01, (isGoing() ? Math.ceil(now) : timeline.at(-1)[0]) - start);
    const [unit, seconds] = span < 300 ? ["Seconds", 1] : span < 3 * 3600 ? ["Minutes", 60] : ["Hours", 3600];
    const data = values(timeline, start, span).map(([time, y]) => ({ x: (time - start) / seconds, y }));
    return lines([{ label: name, data, pointRadius: data.length < 20 ? 3 : 0, backgroundColor: BLUE }], `${unit} since the start`, name);
  };
  const lag = over("Seconds behind", (timeline) => timeline.slice(1).map(([time, , lag]) => [time, lag]));
  const allAtOnce = ({ timeline } = state.status) =>
    !isGoing() && timeline.length && timeline.at(-1)[0] - timeline.at(-1)[2] < timeline[0][0] + 0.1;
  const shape = (field, name, excuse) => () =>
    state.status[field].counts.some(Boolean) ? histogram(state.status[field], name) : state.status.reads ? excuse : NO_READS;
  return [
    panel("Run health", ["status", "census"], vitals),
    pair(panel("Reads by status", ["status"], statuses), panel("Negative controls", ["census"], controls(pager("controls", 6)))),
    pair(chartPanel("Rate", over("Reads a minute", rates)),
      chartPanel("Lag", () => (allAtOnce() ? "All reads were there from the start." : lag()))),
    pair(chartPanel("Read length", shape("lengths", "Bases")),
      chartPanel("Read quality", shape("qualities", "Mean Phred quality", "These reads came without qualities."))),
  ];
}

const pair = (...panels) =>
  ({ element: h("div.pair", panels.map(({ element }) => element)), update: () => panels.forEach((each) => each.update()) });

function rates(timeline, start, span) {
  function readsAt(time) {
    const next = timeline.findIndex((point) => point[0] > time);
    if (next < 0) return timeline.at(-1)[1];
    const [[before, had], [after, has]] = timeline.slice(next - 1, next + 1);
    return had + ((has - had) * (time - before)) / (after - before);
  }
  const width = span / RATE_BINS;
  return Array.from({ length: RATE_BINS }, (_, bin) => {
    const from = start + bin * width;
    return [from + width / 2, Math.round((60 * (readsAt(from + width) - readsAt(from))) / width)];
  });
}

function vitals() {
  const { status } = state, rate = arrivalRate(status), length = median(status.lengths), quality = median(status.qualities);
  const figures = present([
    { name: "Reads", value: number(status.reads) },
    rate && { name: "Arriving", value: `${number(60 * rate)} a minute` },
    isGoing() && status.reads > 0 && [
      { name: "Lag", value: duration(lagOf(status)) }, { name: "Last reads", value: `${duration(silence(status))} ago` }],
    length !== null && { name: "Median length", value: `${number(length)}–${number(length + status.lengths.step - 1)} bases` },
    quality !== null && { name: "Median quality", value: `Q${quality}` },
  ]);
  const notes = status.notes.map(({ source, note }) => h("li.soft", `${source}: ${note}`));
  return [
    h("dl.figures", figures.map(({ name, value }) => h("div", h("dt", name), h("dd", value)))),
    h("ul.concerns", concerns().map((text) => h("li", h("b.failed", "▲ "), text)), notes),
  ];
}

function statuses() {
  const { reads, by_status: by } = state.status;
  return table(["Status", h("th.number", "Reads"), h("th.number", "Share"), h("td")], Object.entries(by).map(([name, amount]) => [
    h("th", tag(name)), h("td.number", number(amount)), h("td.number", percent(amount, reads)), h("td.wide", amount > 0 && meter(amount / reads)),
  ]));
}

const controls = (paged) => (redraw) => {
  const all = state.census.samples.filter((sample) => sample.control).sort((a, b) => b.animals.length - a.animals.length);
  const [shown, pages] = paged(all, redraw);
  if (!shown.length) return empty("No sample sheet marks a negative control.");
  const found = ({ animals }) => animals.slice(0, 4).map((row) => `${row.taxon.name} (${number(row.reads)})`).join(", ")
    + (animals.length > 4 ? ` and ${number(animals.length - 4)} more` : "");
  return [table(["Control", h("th.number", "Reads"), "Animals"], shown.map((sample) => [
    clipped("th", sample.name), h("td.number", number(sample.reads)),
    sample.animals.length ? h("td", h("b.failed", "▲ "), found(sample)) : h("td", h("b.passed", "✓ "), state.status.surveyed ? "None" : "Not surveyed"),
  ])), pages];
};
