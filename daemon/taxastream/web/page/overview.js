// The first view: the four answers, the alerts, and what each sample holds.

function overviewView() {
  const answers = h("div.answers");
  const update = () => fill(answers,
    answer("Is anything unexpected?", "overview", unexpected()),
    answer("What is in my samples?", "taxonomy", contents()),
    answer("Is the run healthy?", "health", healthy()),
    answer("Can I stop?", "accumulation", canStop()));
  return [{ element: answers, update }, alertsPanel(), compositionPanel()];
}

function answer(question, view, [tone, verdict, detail]) {
  return h(`a.card.answer.${tone}`, { href: `#${view}`, "data-key": question },
    h("span.soft", question), h("strong", tone === "bad" && "▲ ", verdict), h("span.soft", detail));
}

const NOT_SURVEYED = ["plain", "Not surveyed", "The run has --calls-only."];

function unexpected() {
  const { status } = state, open = state.alerts.filter(isOpen);
  if (!status.surveyed) return NOT_SURVEYED;
  if (!status.reads) return ["plain", "No reads", "Alerts show here as they are raised."];
  if (!open.length) return ["good", "No open alerts", state.alerts.length ? "All were dismissed or withdrawn." : "No novel or watched taxon has passed the checks."];
  const confirmed = open.filter((alert) => alert.level === "confirmed").length;
  const unseen = open.filter((alert) => markOf(alert) === "new").length;
  return ["bad", count(open.length, "alert"), `${number(confirmed)} confirmed, ${unseen ? `${number(unseen)} not yet seen` : "all seen"}.`];
}

function contents() {
  const { census, status } = state;
  if (!status.surveyed) return NOT_SURVEYED;
  if (!census.ranked) {
    const reads = new Map();
    for (const sample of census.field) for (const row of sample.animals) tally(reads, row.taxon, row.reads);
    census.ranked = largestFirst(reads).map(([taxon]) => taxon);
  }
  const taxa = census.ranked, samples = count(census.field.filter((sample) => sample.animals.length).length, "sample");
  if (!taxa.length) return ["plain", status.state === "finished" ? "No animals" : "No taxa yet", status.reads ? `None in ${count(status.reads, "read")}.` : "They show here as the reads come."];
  const named = taxa.filter((taxon) => taxon.status === "known").length;
  return ["good", `${count(taxa.length, "taxon", "taxa")} in ${samples}`, `${number(named)} named to species. Most reads: ${taxa[0].name}.`];
}

function healthy() {
  const { status } = state, found = concerns();
  if (found.length) return ["bad", count(found.length, "concern"), `${found[0].slice(0, 110)}${found[0].length > 110 ? "…" : ""}`];
  if (!status.reads) return ["plain", "No reads", "Rate, length and quality show with the first."];
  const animal = sum(ANIMALS, (name) => status.by_status[name]);
  return ["good", "✓ Healthy", `${percent(animal, status.reads)} of the reads are animal COI.`];
}

function canStop() {
  if (!state.status.surveyed) return NOT_SURVEYED;
  const { found, enough, rough, text } = outlook(), finished = state.status.state === "finished";
  if (!found) return ["plain", finished ? "The run has ended" : "Too early to tell", `No taxon has ${DETECTED} reads.`];
  if (finished) return [enough ? "good" : "plain", enough ? "Deep enough" : "More was left to find", `The run has ended. ${text}`];
  if (enough && rough) return ["plain", "Too early to tell", "Another hour would bring many times the reads so far."];
  return enough ? ["good", "Little left to find", text] : ["plain", "Keep going", text];
}

function alertsPanel() {
  const all = h("input", { type: "checkbox" }), paged = pager("alerts", 5);
  return panel("Alerts", ["alerts", "marks", "census"], (redraw) => {
    const listed = state.alerts.filter((alert) => all.checked || isOpen(alert));
    const [shown, pages] = paged(listed.sort((a, b) => (markOf(a) !== "new") - (markOf(b) !== "new")), redraw, all.checked);
    if (!state.status.surveyed) return nothingYet();
    if (!shown.length) return empty(state.alerts.length ? "No open alerts." : "None. An animal that the library lacks, or one on the watchlist, would show here.");
    return [h("ul", shown.map(alertRow)), pages];
  }, h("label", all, " Show dismissed and withdrawn"));
}

function alertRow(alert) {
  const [what, rest] = headline(alert);
  const open = () => attempt("The evidence could not be loaded", () => openEvidence(alert.id));
  return h(`li.alert.${markOf(alert)}`,
    tag(alert.level),
    h("div", h("span.what", what), h("span.soft", `${count(readsOf(alert), "read")} in ${alert.sample}${rest}`)),
    h("div.controls", button(`open ${alert.id}`, "Evidence", open, { class: "primary" }), markButtons(alert)));
}

function compositionPanel() {
  const query = sampleSearch(), rank = rankChoice(), paged = pager("samples", 24);
  return panel("Composition", ["census"], (redraw) => {
    const [samples, pages] = paged(samplesMatching(query.value), redraw, query.value);
    if (!samples.length || !state.census.rows.length) return nothingYet(query.value);
    const reads = samples.map((sample) => readsByLabel(sample, +rank.value));
    const totals = reads.map((each) => sum([...each.values()])), shares = new Map();
    reads.forEach((each, at) => each.forEach((amount, label) => tally(shares, label, amount / totals[at])));
    const colours = new Map(largestFirst(shares).slice(0, PALETTE.length).map(([label], at) => [label, PALETTE[at]]));
    const rows = samples.map((sample, at) =>
      [sampleName("span", sample), shareBar(reads[at], totals[at], colours),
        h("span.number.soft", totals[at] > 0 && totals[at] < sample.reads && `${number(totals[at])} of `, count(sample.reads, "read"))]);
    const legend = [...colours, ...(shares.size > colours.size ? [["Other taxa", REST]] : [])];
    return [h("div.shares", rows), h("ul.legend", legend.map(([label, [colour]]) => h("li", swatch(colour), label))), pages];
  }, query, labelled("Rank", rank));
}

/** Each part bears its name, so the colours only help. Slivers without a colour of their own are lumped. */
function shareBar(reads, total, colours) {
  if (!total) return h("div.bar", h("span.soft", state.status.state === "finished" ? "No animal" : "No animal yet"));
  const parts = largestFirst(reads).filter(([label, amount]) => colours.has(label) || amount > total / 25);
  const rest = total - sum(parts, ([, amount]) => amount);
  if (rest) parts.push([count(reads.size - parts.length, "more taxon", "more taxa"), rest]);
  return h("div.bar", parts.map(([label, amount]) => {
    const [background, color] = colours.get(label) ?? REST, text = `${label} ${percent(amount, total)}`;
    return h("span", { title: `${text}, ${count(amount, "read")}`, style: { flex: `${amount} 0 0`, background, color } }, h("span.clip", text));
  }));
}
