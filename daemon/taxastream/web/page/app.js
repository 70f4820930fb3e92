// The entry point: the masthead, the tabs and the banner around the current view.

import { byId, capital, count, empty, fill, h, present, sum, tag } from "./dom.js";
import { updateEvidence } from "./evidence.js";
import { accumulationView, healthView } from "./health.js";
import { methodsView } from "./methods.js";
import { overviewView } from "./overview.js";
import { group, labelled } from "./panels.js";
import { ask, chooseRun, isUnseen, LIVE, loadEmbedded, poll, state, useToken } from "./source.js";
import { compareView, tableView, taxonomyView } from "./taxa.js";

// By address fragment, which is also the tab's label.
const VIEWS = {
  overview: overviewView, taxonomy: taxonomyView, compare: compareView, table: tableView,
  accumulation: accumulationView, health: healthView, methods: methodsView,
};
const mounted = {}, announced = new Map();
const login = tokenForm();

function show() {
  const asked = location.hash.slice(1), current = Object.hasOwn(VIEWS, asked) ? asked : "overview";
  const locked = state.failure?.status === 401, main = byId("view");
  fill(byId("tabs"), Object.keys(VIEWS).map((id) => h("a", { href: `#${id}`, "data-key": id, "aria-current": id === current && "page" }, capital(id))));
  fill(byId("banner"), present([state.actionFailure, !locked && failureText(), state.status?.simulated && "This run is simulated: its barcodes are invented, and no animal was sequenced."]).map((text) => h("p", text)));
  if (locked) return main.firstChild === login || main.replaceChildren(login);
  if (!state.abundance) return main.replaceChildren(empty(state.failure ? "There is nothing to show." : "Loading…"));
  const { element, update } = (mounted[current] ??= group("div.stack", VIEWS[current]()));
  if (main.firstChild !== element) main.replaceChildren(element);
  update();
  showMasthead();
  updateEvidence();
  announce();
}

function failureText() {
  const { failure, status } = state;
  if (!failure) return "";
  if (failure.status) return `taxastream could not answer: ${failure.message}`;
  if (status?.state === "finished") return "The run has ended and taxastream has stopped. report.html in the run's folder has all of this.";
  const since = status ? ` This is how the run stood at ${new Date(1000 * status.now).toLocaleTimeString()}.` : "";
  return `taxastream does not answer; it may have been stopped.${since} The page keeps trying.`;
}

function showMasthead() {
  const { status, runs, failure } = state;
  const unseen = state.alerts.filter(isUnseen).length;
  const written = new Date(1000 * status.now).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const badge = status.state === "finished" ? tag("finished", "Finished")
    : !LIVE ? tag("provisional", "Unfinished")
    : failure ? tag("lost", "Not connected")
    : status.reads ? tag("live", "● Live") : tag("waiting", "Waiting for reads");
  document.title = `${unseen ? `(${unseen}) ` : ""}${status.title ? `${status.title} – ` : ""}taxastream`;
  fill(byId("title"), status.title);
  fill(byId("state"), h("span", count(status.reads, "read"), !LIVE && ` · ${written}`), badge);
  const options = runs.map(({ run, title, unseen }) =>
    h("option", { value: run, selected: run === status.run && "" }, title, unseen > 0 && ` (${count(unseen, "new alert")})`));
  const elsewhere = sum(runs, (each) => (each.run === status.run ? 0 : each.unseen));
  fill(byId("runs"), runs.length > 1 && h("span.controls",
    elsewhere > 0 && tag("novel", `${count(elsewhere, "new alert")} in other runs`),
    h("select", { "aria-label": "Run", "data-key": "run", onchange: (event) => chooseRun(event.target.value) }, options)));
}

/** Tells screen readers of an alert that is new, or whose level has changed. */
function announce() {
  const news = state.alerts.filter((alert) => announced.get(alert.id) !== alert.level);
  for (const alert of news) announced.set(alert.id, alert.level);
  if (LIVE && news.length) byId("announcer").textContent = `${capital(news[0].level)} alert. ${news[0].summary}`;
}

function tokenForm() {
  const input = h("input", { type: "password", autocomplete: "current-password", required: "", pattern: "[ -~]+" });
  const verdict = h("p.note", { role: "status" });
  async function onsubmit(event) {
    event.preventDefault();
    useToken(input.value.trim());
    verdict.textContent = await ask("runs").then(() => "", () => "That is not the token.");
  }
  return h("form.card", { onsubmit }, h("div.head", h("h2", "These results need a token")),
    h("div.controls", labelled("The value of TAXASTREAM_TOKEN", input), h("button.primary", "Open")), verdict);
}

addEventListener("statechange", show);
addEventListener("hashchange", show);
if (LIVE) poll();
else loadEmbedded();
show();
