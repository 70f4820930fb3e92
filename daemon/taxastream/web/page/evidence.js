// The dialog with an alert's evidence.

import { RANKS } from "./abundance.js";
import { axis, BLUE, chart, ORANGE } from "./charts.js";
import { button, byId, capital, count, definitions, fill, h, meter, note, number, percent, sum, tag, words } from "./dom.js";
import { alertById, attempt, evidenceOf, markOf, putMark, state } from "./source.js";

const CHECKS = {
  animal: "Animal COI", consensus: "Reads agree", stop_codons: "Stop codons", frameshift: "Frameshifts",
  decay: "Decay", translation: "Translation", nuclear_copy: "Nuclear copy", chimera: "Chimera", cross_talk: "Cross-talk", controls: "Controls",
};
const BLOCK = 20; // bases of an alignment that stay on one line
const dialog = byId("evidence");
const opened = { alert: null, chart: null, marks: h("span.controls") };

/** An alert's summary in two parts: the headline before its reads and sample, and the rest after them. */
export function splitSummary({ summary, reads, sample }) {
  const middle = ` ${reads} reads in ${sample}`, at = summary.lastIndexOf(middle);
  return at < 0 ? { headline: summary, rest: "" } : { headline: summary.slice(0, at - 1), rest: summary.slice(at + middle.length) };
}

/** The reads of an alert's OTU. The alert's own count is that of its last event; the table's goes on growing. */
export function readsOf(alert) {
  const sample = state.abundance.samples.find(({ name }) => name === alert.sample);
  return Math.max(alert.reads, sample?.otus.find(({ id }) => id === alert.taxon_id)?.reads ?? 0);
}

export function markButtons(alert) {
  return [["seen", "Seen"], ["dismissed", "Dismiss"]].map(([mark, text]) => {
    const pressed = markOf(alert) === mark;
    const change = () => attempt("The mark was not saved", () => putMark(alert.id, pressed ? "new" : mark));
    return button(`${mark} ${alert.id}`, text, change, { "aria-pressed": String(pressed) });
  });
}

export const openEvidence = (id) => attempt("The evidence could not be loaded", () => loadEvidence(id));

async function loadEvidence(id) {
  const alert = await evidenceOf(id);
  opened.alert = alertById(id);
  opened.chart?.destroy();
  opened.chart = chart("Closeness to the nearest taxa of the library");
  const lineage = RANKS.map((rank) => alert.lineage[rank]).filter(Boolean).join(" › ");
  const close = button("close", "Close", () => dialog.close(), { autofocus: "" });
  dialog.replaceChildren(h("div.stack",
    h("div",
      h("div.head", h("h2", { id: "evidence-title" }, tag(alert.level), " ", splitSummary(alert).headline), h("div.controls", opened.marks, close)),
      h("p.note", lineage || "No rank is safe to name")),
    h("div.pair", nearestSection(alert), h("div.stack", checksSection(alert), samplesSection(alert))),
    alignmentSection(alert),
    fastaSection(alert)));
  if (dialog.open) close.focus();
  else dialog.showModal();
  opened.chart.draw(alert.nearest.length ? nearestChart(alert) : "The library has nothing to compare it with.");
  updateEvidence();
}

export function updateEvidence() {
  if (!dialog.open) return;
  fill(opened.marks, markButtons(opened.alert));
  const latest = alertById(opened.alert.id);
  if (latest && latest.level !== opened.alert.level) {
    opened.alert = latest;
    openEvidence(latest.id);
  }
}

function nearestSection({ thresholds, novelty, similarity }) {
  return h("section",
    h("h3", "Nearest in the library"),
    opened.chart.element,
    note(`Novel means more than 3% from all of the library: left of the dashed line, at a similarity under about ${thresholds.similarity.toFixed(2)}.`,
      similarity != null && ` Its nearest taxon has ${similarity.toFixed(2)}.`),
    note("Probability of that: ", h("b", percent(novelty, 1)), `. An alert of novelty needs ${percent(thresholds.novelty, 1)}.`),
    h("div.note", meter(novelty, thresholds.novelty)));
}

function nearestChart(alert) {
  const room = opened.chart.element.clientWidth / 14 - 7; // letters, in the half of the chart that labels may take
  const shortened = (name) => (name.length > room ? name.replace(/^(.)\S+ /, "$1. ").slice(0, room) : name);
  const measure = alert.identity == null ? "similarity" : "identity", threshold = alert.thresholds[measure], near = alert.nearest;
  const measured = ({ identity, similarity }) => (measure === "identity" ? `${identity?.toFixed(1)}%` : similarity?.toFixed(3));
  const dots = { label: capital(measure), data: near.map((each, y) => ({ x: each[measure], y })), pointRadius: 6, backgroundColor: BLUE };
  const min = -0.5, max = near.length - 0.5;
  const line = { label: "Threshold", data: [min, max].map((y) => ({ x: threshold, y })), showLine: true, borderColor: ORANGE, borderDash: [5, 4], borderWidth: 2, pointRadius: 0 };
  const y = {
    min, max, reverse: true, grid: { color: "#edf0f3" },
    afterBuildTicks: (scale) => (scale.ticks = near.map((_, value) => ({ value }))),
    ticks: { autoSkip: false, callback: (at) => `${shortened(near[at].name)}  ${measured(near[at])}` },
  };
  const x = axis(measure === "identity" ? "Identity (%)" : "Similarity", { max: measure === "identity" ? 100 : 1, grace: "10%" });
  const tooltip = { filter: (item) => !item.datasetIndex, callbacks: { label: (item) => `Similarity ${near[item.dataIndex].similarity}` } };
  return { type: "scatter", data: { datasets: [{ ...dots, clip: 8 }, line] }, options: { scales: { x, y }, plugins: { tooltip } } };
}

function checksSection(alert) {
  return h("section", h("h3", "Checks"), definitions(Object.entries(alert.checks).map(([name, { passed, detail }]) => [
    [passed ? h("b.passed", { title: "passed" }, "✓ ") : h("b.failed", "✕ Failed: "), CHECKS[name] ?? capital(words(name))],
    h("span.soft", detail),
  ])));
}

function samplesSection(alert) {
  const places = [{ sample: alert.sample, reads: readsOf(alert) }, ...alert.links];
  return h("section", h("h3", "Samples"), definitions(places.map(({ sample, reads }) => [count(reads, "read"), sample])));
}

function alignmentSection({ alignment: aligned }) {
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

function fastaSection(alert) {
  const text = h("textarea", { readonly: "", rows: 7, "aria-label": "Consensus as FASTA" }, `>${alert.taxon_id}\n${alert.consensus}`);
  const copy = button("copy", "Copy FASTA", () => {
    text.select();
    // The clipboard API is missing where a phone reaches the page over plain HTTP.
    copy.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
    copy.focus();
  });
  return h("section", h("div.head", h("h3", `Consensus, ${count(alert.consensus.length, "base")}`), copy), text);
}

dialog.onclose = () => document.querySelector(`[data-key="open ${CSS.escape(opened.alert.id)}"]`)?.focus();
addEventListener("hashchange", () => dialog.close());
