// The page's state, and where it comes from: the API, or its answers inside report.html. Only this module writes it.

import { abundanceOf } from "./abundance.js";
import { byId } from "./dom.js";

const embedded = JSON.parse(byId("data").textContent);
export const LIVE = !embedded;
const POLL = 400, SLOW_POLL = 2000, TIMEOUT = 10000; // ms

/** Each part is replaced, never changed, so that a panel can tell by identity what is new. */
export const state = { status: null, abundance: null, alerts: [], marks: {}, runs: [], failure: null, actionFailure: "" };
const connection = { token: stored("sessionStorage", "taxastream token") ?? "", run: "", known: null, events: 0, alerts: new Map() };
const changed = () => dispatchEvent(new Event("statechange"));

/** Reads a key of a storage, or writes it if given a value. Browsers may refuse storage; the page then works without it. */
function stored(storage, key, value) {
  try {
    return value === undefined ? window[storage].getItem(key) : window[storage].setItem(key, value);
  } catch {
    return null;
  }
}

export async function ask(route, query = {}, options = {}) {
  const response = await fetch(`api/${route}?${new URLSearchParams({ run: state.status?.run ?? "", ...query })}`, {
    headers: connection.token ? { Authorization: `Bearer ${connection.token}` } : {},
    signal: AbortSignal.timeout(TIMEOUT),
    ...options,
  });
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

const askJson = async (...request) => (await ask(...request)).json();
const statusOf = (status) => ({ ...status, timeline: status.timeline.map(([time, reads, lag]) => ({ time, reads, lag })) });

/** Asks for the status, and then for whatever it says has changed. Alerts come first, and show at once. */
async function refresh() {
  const status = statusOf(await askJson("status", { run: connection.run || (byId("evidence").open ? state.status.run : "") }));
  if (status.run !== state.status?.run || status.revisions.alerts < connection.events) {
    Object.assign(connection, { known: {}, events: 0, alerts: new Map() });
    state.abundance = null;
  }
  Object.assign(state, { status, failure: null });
  const { revisions } = status;
  if (revisions.alerts !== connection.known.alerts || revisions.marks !== connection.known.marks) {
    takeAlerts(await askJson("alerts", { after: connection.events }));
    if (state.abundance) changed();
  }
  if (revisions.taxa !== connection.known.taxa) state.abundance = abundanceOf(await askJson("taxa"));
  if (status.run) state.runs = await askJson("runs");
  connection.known = revisions;
}

export async function poll() {
  try {
    await refresh();
  } catch (error) {
    state.failure = error;
    if (error.status === 404) connection.run = "";
  }
  setTimeout(poll, state.failure && !state.failure.status ? SLOW_POLL : POLL);
  changed();
}

export function loadEmbedded() {
  Object.assign(state, { status: statusOf(embedded.status), abundance: abundanceOf(embedded.taxa) });
  takeAlerts(embedded.alerts);
  for (const { id } of state.alerts) state.marks[id] = stored("localStorage", `taxastream ${id}`) ?? state.marks[id];
}

function takeAlerts({ events, alerts, marks }) {
  for (const alert of alerts) connection.alerts.set(alert.id, alert);
  connection.events = events;
  state.alerts = [...connection.alerts.values()].sort((a, b) => b.priority - a.priority || b.reads - a.reads);
  state.marks = marks;
}

export const markOf = (alert) => state.marks[alert.id] ?? "new";
export const isOpen = (alert) => alert.level !== "withdrawn" && markOf(alert) !== "dismissed";
export const isUnseen = (alert) => isOpen(alert) && markOf(alert) === "new";
export const alertById = (id) => connection.alerts.get(id);
export const chooseRun = (run) => (connection.run = run);
export const useToken = (token) => stored("sessionStorage", "taxastream token", (connection.token = token));
export const evidenceOf = async (id) => (LIVE ? askJson(`alerts/${encodeURIComponent(id)}`) : embedded.evidence[id]);

export async function putMark(id, mark) {
  if (LIVE) await ask(`alerts/${encodeURIComponent(id)}/mark`, {}, { method: "PUT", body: JSON.stringify({ mark }) });
  else stored("localStorage", `taxastream ${id}`, mark);
  state.marks = { ...state.marks, [id]: mark };
}

/** Runs an action of the user's. If it fails, the banner says `what` did, and the dialog that would hide the banner closes. */
export async function attempt(what, action) {
  try {
    await action();
    state.actionFailure = "";
  } catch (error) {
    state.actionFailure = `${what}: ${error.status ? error.message : "taxastream does not answer"}.`;
    byId("evidence").close();
  }
  changed();
}
