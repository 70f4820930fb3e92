// Where the data comes from: the API, or its answers inside report.html.

const embedded = JSON.parse(byId("data").textContent);
const LIVE = !embedded;
const PATIENCE = 10000; // ms that the server may take to answer

/** Each part is replaced, never changed, so that a panel can tell by identity what is new. */
const state = { status: null, census: null, alerts: [], marks: {}, runs: [], failure: null };
const link = { token: "", run: "", known: null, events: 0, alerts: new Map() };

/** Browsers may refuse storage; the page then works without it. */
function stored(storage, key, value) {
  try {
    return value === undefined ? window[storage].getItem(key) : window[storage].setItem(key, value);
  } catch {
    return null;
  }
}

async function ask(route, query = {}, options = {}) {
  const response = await fetch(`api/${route}?${new URLSearchParams({ run: state.status?.run ?? "", ...query })}`, {
    headers: link.token ? { Authorization: `Bearer ${link.token}` } : {},
    signal: AbortSignal.timeout(PATIENCE),
    ...options,
  });
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

const askJson = async (...request) => (await ask(...request)).json();

/** Asks for the status, and then for whatever it says has changed. Alerts come first, and show at once. */
async function refresh(show) {
  const status = await askJson("status", { run: link.run || (byId("evidence").open ? state.status.run : "") });
  if (status.run !== state.status?.run || status.revisions.alerts < link.events) {
    Object.assign(link, { known: {}, events: 0, alerts: new Map() });
    state.census = null;
  }
  Object.assign(state, { status, failure: null });
  const { revisions } = status;
  if (revisions.alerts !== link.known.alerts || revisions.marks !== link.known.marks) {
    takeAlerts(await askJson("alerts", { after: link.events }));
    if (state.census) show();
  }
  if (revisions.taxa !== link.known.taxa) state.census = censusOf(await askJson("taxa"));
  if (status.run) state.runs = await askJson("runs");
  link.known = revisions;
}

function load() {
  Object.assign(state, { status: embedded.status, census: censusOf(embedded.taxa) });
  takeAlerts(embedded.alerts);
  for (const { id } of state.alerts) state.marks[id] = stored("localStorage", `taxastream ${id}`) ?? state.marks[id];
}

function takeAlerts({ events, alerts, marks }) {
  for (const alert of alerts) link.alerts.set(alert.id, alert);
  link.events = events;
  state.alerts = [...link.alerts.values()].sort((a, b) => b.priority - a.priority || b.reads - a.reads);
  state.marks = marks;
}

const markOf = (alert) => state.marks[alert.id] ?? "new";
const isOpen = (alert) => alert.level !== "withdrawn" && markOf(alert) !== "dismissed";
const evidenceOf = async (id) => (LIVE ? askJson(`alerts/${encodeURIComponent(id)}`) : embedded.evidence[id]);

async function putMark(id, mark) {
  if (LIVE) await ask(`alerts/${encodeURIComponent(id)}/mark`, {}, { method: "PUT", body: JSON.stringify({ mark }) });
  else stored("localStorage", `taxastream ${id}`, mark);
  state.marks = { ...state.marks, [id]: mark };
}
