// The dialog with an alert's evidence.

const CHECKS = {
  animal: "Animal COI", consensus: "Reads agree", stop_codons: "Stop codons", frameshift: "Frameshifts",
  decay: "Decay", chimera: "Chimera", cross_talk: "Cross-talk", controls: "Controls",
};
const BLOCK = 20; // bases of an alignment that stay on one line
const dialog = byId("evidence");
const opened = { brief: null, chart: null, marks: h("span.controls") };

/** An alert's summary is a headline, then its reads and sample, then perhaps more. */
function headline(alert) {
  const at = alert.summary.lastIndexOf(` ${alert.reads} reads in ${alert.sample}`);
  if (at < 0) return [alert.summary, ""];
  const rest = alert.summary.slice(at + ` ${alert.reads} reads in ${alert.sample}`.length);
  return [alert.summary.slice(0, at - 1), rest];
}

/** An alert's own count is that of its last event; the table's goes on growing. */
function readsOf(alert) {
  const sample = state.census.samples.find(({ name }) => name === alert.sample);
  return Math.max(alert.reads, sample?.animals.find(({ id }) => id === alert.taxon_id)?.reads ?? 0);
}

function markButtons(alert) {
  return [["seen", "Seen"], ["dismissed", "Dismiss"]].map(([mark, text]) => {
    const pressed = markOf(alert) === mark;
    const change = () => attempt("The mark was not saved", () => putMark(alert.id, pressed ? "new" : mark));
    return button(`${mark} ${alert.id}`, text, change, { "aria-pressed": String(pressed) });
  });
}

async function openEvidence(id) {
  const alert = await evidenceOf(id);
  opened.brief = link.alerts.get(id);
  opened.chart?.destroy();
  opened.chart = chart("Closeness to the nearest taxa of the library");
  const lineage = RANKS.map((rank) => alert.lineage[rank]).filter(Boolean).join(" › ");
  const close = button("close", "Close", () => dialog.close(), { autofocus: "" });
  dialog.replaceChildren(h("div.stack",
    h("div",
      h("div.head", h("h2", { id: "evidence-title" }, tag(alert.level), " ", headline(alert)[0]), h("div.controls", opened.marks, close)),
      h("p.note", lineage || "No rank is safe to name")),
    h("div.pair", closeness(alert), h("div.stack", checks(alert), whereFound(alert))),
    alignment(alert),
    sequence(alert)));
  if (dialog.open) close.focus();
  else dialog.showModal();
  opened.chart.draw(alert.nearest.length ? closenessChart(alert) : "The library has nothing to compare it with.");
  updateEvidence();
}

function updateEvidence() {
  if (!dialog.open) return;
  fill(opened.marks, markButtons(opened.brief));
  const latest = link.alerts.get(opened.brief.id);
  if (latest && latest.level !== opened.brief.level) {
    opened.brief = latest;
    attempt("The evidence could not be loaded", () => openEvidence(latest.id));
  }
}

const measureOf = (alert) => (alert.identity == null ? "similarity" : "identity");
const measured = (near, measure) => (measure === "identity" ? `${near.identity?.toFixed(1)}%` : near.similarity?.toFixed(3));

function closeness(alert) {
  const { thresholds, novelty, similarity } = alert;
  return h("section",
    h("h3", "Nearest in the library"),
    opened.chart.element,
    note(`Novel means more than 3% from all of the library: left of the dashed line, at a similarity under about ${thresholds.similarity.toFixed(2)}.`,
      similarity != null && ` Its nearest taxon has ${similarity.toFixed(2)}.`),
    note("Probability of that: ", h("b", percent(novelty, 1)), `. An alert of novelty needs ${percent(thresholds.novelty, 1)}.`),
    h("div.note", meter(novelty, thresholds.novelty)));
}

function closenessChart(alert) {
  const room = opened.chart.element.clientWidth / 14 - 7; // letters, in the half of the chart that labels may take
  const shortened = (name) => (name.length > room ? name.replace(/^(.)\S+ /, "$1. ").slice(0, room) : name);
  const measure = measureOf(alert), threshold = alert.thresholds[measure], near = alert.nearest;
  const dots = { label: capital(measure), data: near.map((each, y) => ({ x: each[measure], y })), pointRadius: 6, backgroundColor: BLUE };
  const ends = [-0.5, near.length - 0.5];
  const line = { label: "Threshold", data: ends.map((y) => ({ x: threshold, y })), showLine: true, borderColor: ORANGE, borderDash: [5, 4], borderWidth: 2, pointRadius: 0 };
  const y = {
    min: ends[0], max: ends[1], reverse: true, grid: { color: "#edf0f3" },
    afterBuildTicks: (scale) => (scale.ticks = near.map((_, value) => ({ value }))),
    ticks: { autoSkip: false, callback: (at) => `${shortened(near[at].name)}  ${measured(near[at], measure)}` },
  };
  const x = axis(measure === "identity" ? "Identity (%)" : "Similarity", { max: measure === "identity" ? 100 : 1, grace: "10%" });
  const tooltip = { filter: (item) => !item.datasetIndex, callbacks: { label: (item) => `Similarity ${near[item.dataIndex].similarity}` } };
  return { type: "scatter", data: { datasets: [{ ...dots, clip: 8 }, line] }, options: { scales: { x, y }, plugins: { tooltip } } };
}

function checks(alert) {
  return h("section", h("h3", "Checks"), facts(Object.entries(alert.checks).map(([name, { passed, detail }]) => [
    [passed ? h("b.passed", { title: "passed" }, "✓ ") : h("b.failed", "✕ Failed: "), CHECKS[name] ?? capital(words(name))],
    h("span.soft", detail),
  ])));
}

function whereFound(alert) {
  const places = [{ sample: alert.sample, reads: readsOf(alert) }, ...alert.links];
  return h("section", h("h3", "Samples"), facts(places.map(({ sample, reads }) => [count(reads, "read"), sample])));
}

function alignment({ alignment: aligned }) {
  const title = h("h3", "Consensus against the nearest reference");
  if (!aligned) {
    return h("section", title, h("p.soft", "The library of this run holds no reference sequences to show. One made by ",
      h("code", "taxastream library build"), " does."));
  }
  const { name, start, consensus, reference } = aligned;
  const compared = [...consensus].map((base, at) => base !== "N" && reference[at] !== "N");
  const differs = compared.map((both, at) => both && consensus[at] !== reference[at]);
  const blocks = [];
  for (let first = 0; first < consensus.length; first += BLOCK) {
    const row = (bases, same) => [...bases.slice(first, first + BLOCK).padEnd(BLOCK)].map((base, at) =>
      differs[first + at] ? h("mark", base) : compared[first + at] ? (same ?? base) : base.replace("N", " "));
    blocks.push(h("pre", `${start + first}\n`, row(consensus), "\n", row(reference, "·")));
  }
  const amount = `${number(sum(differs, Number))} of ${count(sum(compared, Number), "base")} differ.`;
  return h("section", title, h("div.alignment", blocks),
    note(`${amount} Above, the consensus; below, ${name}, with a dot where it is the same. Numbers are positions in the Folmer region.`));
}

function sequence(alert) {
  const text = h("textarea", { readonly: "", rows: 7, "aria-label": "Consensus as FASTA" }, `>${alert.taxon_id}\n${alert.consensus}`);
  const copy = button("copy", "Copy FASTA", () => {
    text.select();
    // The clipboard API is missing where a phone reaches the page over plain HTTP.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
    copy.focus();
  });
  return h("section", h("div.head", h("h3", `Consensus, ${count(alert.consensus.length, "base")}`), copy), text);
}

dialog.onclose = () => document.querySelector(`[data-key="open ${CSS.escape(opened.brief.id)}"]`)?.focus();
