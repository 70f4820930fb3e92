// The Overview: answers to four questions, the alerts, and each sample's composition.

import { ANIMAL_STATUSES, largestFirst, readsByLabel, sumByKey } from "./abundance.js";
import { OTHER_TAXA, PALETTE } from "./charts.js";
import { button, count, empty, fill, h, memo, number, percent, sum, tag } from "./dom.js";
import { markButtons, openEvidence, readsOf, splitSummary } from "./evidence.js";
import { concerns } from "./health.js";
import { labelled, nothingYet, pager, panel, rankChoice, sampleName, sampleSearch, samplesMatching } from "./panels.js";
import { DETECTION_READS, extrapolate } from "./rarefaction.js";
import { isOpen, isUnseen, markOf, state } from "./source.js";

export function overviewView() {
  const answers = h("div.answers");
  const ifSurveyed = (judge) => (state.status.surveyed ? judge() : ["plain", "Not surveyed", "The run has --calls-only."]);
  const update = () => fill(answers,
    answer("Is anything unexpected?", "overview", ifSurveyed(unexpected)),
    answer("What is in my samples?", "taxonomy", ifSurveyed(contents)),
    answer("Is the run healthy?", "health", healthy()),
    answer("Can I stop?", "accumulation", ifSurveyed(canStop)));
  return [{ element: answers, update }, alertsPanel(), compositionPanel()];
}

function answer(question, view, [tone, verdict, detail]) {
  return h(`a.card.answer.${tone}`, { href: `#${view}`, "data-key": question },
    h("span.soft", question), h("strong", tone === "bad" && "▲ ", verdict), h("span.soft", detail));
}

function unexpected() {
  const { status } = state, open = state.alerts.filter(isOpen);
  if (!status.reads) return ["plain", "No reads", "Alerts show here as they are raised."];
  if (!open.length) return ["good", "No open alerts", state.alerts.length ? "All were dismissed or withdrawn." : "No novel or watched taxon has passed the checks."];
  const confirmed = open.filter((alert) => alert.level === "confirmed").length;
  const unseen = open.filter(isUnseen).length;
  return ["bad", count(open.length, "alert"), `${number(confirmed)} confirmed, ${unseen ? `${number(unseen)} not yet seen` : "all seen"}.`];
}

const taxaByReads = memo(({ fieldSamples }) => // concat, since flatMap is slow on a large table
  largestFirst(sumByKey([].concat(...fieldSamples.map(({ otus }) => otus)), (otu) => otu.taxon, (otu) => otu.reads)).map(([taxon]) => taxon));

function contents() {
  const { abundance, status } = state;
  const taxa = taxaByReads(abundance), samples = count(abundance.fieldSamples.filter((sample) => sample.otus.length).length, "sample");
  if (!taxa.length) return ["plain", status.state === "finished" ? "No animals" : "No taxa yet", status.reads ? `None in ${count(status.reads, "read")}.` : "They show here as the reads come."];
  const named = taxa.filter((taxon) => taxon.status === "known").length;
  return ["good", `${count(taxa.length, "taxon", "taxa")} in ${samples}`, `${number(named)} named to species. Most reads: ${taxa[0].name}.`];
}

function healthy() {
  const { status } = state, found = concerns();
  if (found.length) return ["bad", count(found.length, "concern"), `${found[0].slice(0, 110)}${found[0].length > 110 ? "…" : ""}`];
  if (!status.reads) return ["plain", "No reads", "Rate, length and quality show with the first."];
  const animal = sum(ANIMAL_STATUSES, (name) => status.by_status[name]);
  return ["good", "✓ Healthy", `${percent(animal, status.reads)} of the reads are animal COI.`];
}

function canStop() {
  const { found, enough, rough, text } = extrapolate(state), finished = state.status.state === "finished";
  if (!found) return ["plain", finished ? "The run has ended" : "Too early to tell", `No taxon has ${DETECTION_READS} reads.`];
  if (finished) return [enough ? "good" : "plain", enough ? "Deep enough" : "More was left to find", `The run has ended. ${text}`];
  if (enough && rough) return ["plain", "Too early to tell", "Another hour would bring many times the reads so far."];
  return enough ? ["good", "Little left to find", text] : ["plain", "Keep going", text];
}

function alertsPanel() {
  const all = h("input", { type: "checkbox" }), paged = pager("alerts", 5);
  return panel("Alerts", ["alerts", "marks", "abundance"], () => {
    const listed = state.alerts.filter((alert) => all.checked || isOpen(alert));
    const [shown, pages] = paged(listed.sort((a, b) => (markOf(a) !== "new") - (markOf(b) !== "new")), all.checked);
    if (!state.status.surveyed) return nothingYet();
    if (!shown.length) return empty(state.alerts.length ? "No open alerts." : "None. An animal that the library lacks, or one on the watchlist, would show here.");
    return [h("ul", shown.map(alertRow)), pages];
  }, h("label", all, " Show dismissed and withdrawn"));
}

function alertRow(alert) {
  const { headline, rest } = splitSummary(alert);
  return h(`li.alert.${markOf(alert)}`,
    tag(alert.level),
    h("div", h("span.what", headline), h("span.soft", `${count(readsOf(alert), "read")} in ${alert.sample}${rest}`)),
    h("div.controls", button(`open ${alert.id}`, "Evidence", () => openEvidence(alert.id), { class: "primary" }), markButtons(alert)));
}

function compositionPanel() {
  const query = sampleSearch(), rank = rankChoice(), paged = pager("samples", 24);
  return panel("Composition", ["abundance"], () => {
    const [samples, pages] = paged(samplesMatching(query.value), query.value);
    if (!samples.length || !state.abundance.rows.length) return nothingYet(query.value);
    const reads = samples.map((sample) => readsByLabel(sample, +rank.value));
    const totals = reads.map((each) => sum([...each.values()]));
    const shares = sumByKey(reads.flatMap((each, at) => [...each].map(([label, amount]) => [label, amount / totals[at]])));
    const colours = new Map(largestFirst(shares).slice(0, PALETTE.length).map(([label], at) => [label, PALETTE[at]]));
    const rows = samples.map((sample, at) =>
      [sampleName("span", sample), shareBar(reads[at], totals[at], colours),
        h("span.number.soft", totals[at] > 0 && totals[at] < sample.reads && `${number(totals[at])} of `, count(sample.reads, "read"))]);
    const legend = [...colours, ...(shares.size > colours.size ? [["Other taxa", OTHER_TAXA]] : [])];
    return [h("div.shares", rows), h("ul.legend", legend.map(([label, [background]]) => h("li", h("span.swatch", { style: { background } }), label))), pages];
  }, query, labelled("Rank", rank));
}

/** A sample's stacked bar. Each part bears its name, so the colours only help. Slivers without a colour of their own are lumped. */
function shareBar(reads, total, colours) {
  if (!total) return h("div.bar", h("span.soft", state.status.state === "finished" ? "No animal" : "No animal yet"));
  const parts = largestFirst(reads).filter(([label, amount]) => colours.has(label) || amount > total / 25);
  const rest = total - sum(parts, ([, amount]) => amount);
  if (rest) parts.push([count(reads.size - parts.length, "more taxon", "more taxa"), rest]);
  return h("div.bar", parts.map(([label, amount]) => {
    const [background, color] = colours.get(label) ?? OTHER_TAXA, text = `${label} ${percent(amount, total)}`;
    return h("span", { title: `${text}, ${count(amount, "read")}`, style: { flex: `${amount} 0 0`, background, color } }, h("span.clip", text));
  }));
}
