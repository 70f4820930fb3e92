// The frame around the views, and the loop that keeps a live page up to date.

const POLL = 400, SLOW_POLL = 2000; // ms
const VIEWS = new Map([
  ["overview", ["Overview", overviewView]],
  ["taxonomy", ["Taxonomy", taxonomyView]],
  ["compare", ["Compare", compareView]],
  ["table", ["Table", tableView]],
  ["accumulation", ["Accumulation", accumulationView]],
  ["health", ["Health", healthView]],
  ["methods", ["Methods", methodsView]],
]);
const mounted = new Map(), announced = new Map();
const lock = tokenForm();
let mishap = ""; // the last thing that the user asked for and did not get

async function attempt(what, action) {
  try {
    await action();
    mishap = "";
  } catch (error) {
    mishap = `${what}: ${error.status ? error.message : "taxastream does not answer"}.`;
    dialog.close();
  }
  show();
}

function show() {
  const asked = location.hash.slice(1), current = VIEWS.has(asked) ? asked : "overview";
  const locked = state.failure?.status === 401, main = byId("view");
  fill(byId("tabs"), [...VIEWS].map(([id, [label]]) => h("a", { href: `#${id}`, "data-key": id, "aria-current": id === current && "page" }, label)));
  fill(byId("banner"), present([mishap, !locked && failureText(), state.status?.simulated && "This run is simulated: its barcodes are invented, and no animal was sequenced."]).map((text) => h("p", text)));
  if (locked) return main.firstChild === lock || main.replaceChildren(lock);
  if (!state.census) return main.replaceChildren(empty(state.failure ? "There is nothing to show." : "Loading…"));
  if (!mounted.has(current)) {
    const panels = VIEWS.get(current)[1]();
    mounted.set(current, { panels, element: h("div.stack", panels.map(({ element }) => element)) });
  }
  const { panels, element } = mounted.get(current);
  if (main.firstChild !== element) main.replaceChildren(element);
  for (const each of panels) each.update();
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
  const unseen = state.alerts.filter((alert) => isOpen(alert) && markOf(alert) === "new").length;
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
    h("select", { "aria-label": "Run", "data-key": "run", onchange: (event) => (link.run = event.target.value) }, options)));
}

/** For screen readers: an alert that is new, or whose level has changed. */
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
    link.token = input.value.trim();
    stored("sessionStorage", "taxastream token", link.token);
    verdict.textContent = await ask("runs").then(() => "", () => "That is not the token.");
  }
  return h("form.card", { onsubmit }, h("div.head", h("h2", "These results need a token")),
    h("div.controls", labelled("The value of TAXASTREAM_TOKEN", input), h("button.primary", "Open")), verdict);
}

async function poll() {
  try {
    await refresh(show);
  } catch (error) {
    state.failure = error;
    if (error.status === 404) link.run = "";
  }
  setTimeout(poll, state.failure && !state.failure.status ? SLOW_POLL : POLL);
  show();
}

addEventListener("hashchange", () => {
  dialog.close();
  show();
});
link.token = stored("sessionStorage", "taxastream token") ?? "";
if (LIVE) poll();
else load();
show();
