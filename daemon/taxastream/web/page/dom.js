// Elements, number formats and small helpers that every view uses. A string always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

/** h("td.number", {title}, ...children). Attributes that are false or null are left out, and so are such children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Replaces an element's content if it differs, and keeps the keyboard's focus by `data-key`. */
export function fill(element, ...children) {
  const fresh = h("div", ...children);
  if (fresh.innerHTML === element.innerHTML) return;
  const controls = () => [...element.querySelectorAll("[data-key]")];
  const focused = document.activeElement, place = controls().indexOf(focused);
  const scrolled = element.querySelector(".scroll")?.scrollLeft;
  element.replaceChildren(...fresh.childNodes);
  if (scrolled) element.querySelector(".scroll")?.scrollTo(scrolled, 0);
  if (place < 0) return;
  const now = controls();
  const same = now.find((each) => each.dataset.key === focused.dataset.key);
  (same ?? now[Math.min(place, now.length - 1)])?.focus({ preventScroll: true });
}

export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
export const count = (value, noun, nouns = `${noun}s`) => `${number(value)} ${Math.round(value) === 1 ? noun : nouns}`;
export const percent = (part, whole) => {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(share && share < 10 ? 1 : 0)}%`;
};
export const duration = (seconds) =>
  seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`
  : seconds < 5400 ? `${number(seconds / 60)} min`
  : `${(seconds / 3600).toFixed(1)} h`;
export const words = (name) => name.replaceAll("_", " ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (values, of = (value) => value) => values.reduce((total, value) => total + of(value), 0);

/** Wraps `compute` so that it runs only when an argument differs from the last call's. */
export function memo(compute) {
  let last, result;
  return (...given) => {
    if (!last || given.some((each, at) => each !== last[at])) result = compute(...given);
    last = given;
    return result;
  };
}

export const tag = (kind, text = words(kind)) => h(`span.tag.${kind}`, text);
export const empty = (text) => h("p.empty", text);
export const note = (...text) => h("p.note", ...text);
export const button = (key, text, onclick, attributes) => h("button", { "data-key": key, onclick, ...attributes }, text);
export const clipped = (selector, text, ...more) => h(`${selector}.clip`, { title: text }, text, more);
export const meter = (share, mark) =>
  h("div.meter", h("span", { style: { width: `${100 * share}%` } }), mark && h("b", { style: { left: `${100 * mark}%` } }));
export const definitions = (pairs) => h("dl.definitions", pairs.map(([name, value]) => [h("dt", name), h("dd", value)]));
export const numberCell = (value) => h("td.number", number(value));
export const shareCells = (part, whole) => [numberCell(part), h("td.number", percent(part, whole)), h("td.wide", part > 0 && meter(part / whole))];

export function table(headings, rows, kind = "plain") {
  const head = headings.map((each) => (each instanceof Node ? each : h("th", each)));
  const body = h("tbody", rows.map((cells) => h("tr", cells)));
  return h("div.scroll", { tabindex: 0, "data-key": "table" }, h(`table.${kind}`, h("thead", h("tr", head)), body));
}
