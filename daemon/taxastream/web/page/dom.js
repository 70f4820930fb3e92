// Elements, and the parts that all views are made of. A string always becomes text, never markup.

const byId = (id) => document.getElementById(id);

/** h("td.number", {title}, ...children). Attributes that are false or null are left out, and so are such children. */
function h(selector, ...children) {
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

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Replaces the content only if it differs, and keeps the keyboard's place by `data-key`. */
function fill(element, ...children) {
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

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const number = (value) => WHOLE.format(value);
const count = (value, noun, nouns = `${noun}s`) => `${number(value)} ${Math.round(value) === 1 ? noun : nouns}`;
const percent = (part, whole) => {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(share && share < 10 ? 1 : 0)}%`;
};
const duration = (seconds) =>
  seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`
  : seconds < 5400 ? `${number(seconds / 60)} min`
  : `${(seconds / 3600).toFixed(1)} h`;
const words = (name) => name.replaceAll("_", " ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const sum = (values, of = (value) => value) => values.reduce((total, value) => total + of(value), 0);
const tally = (map, key, amount) => map.set(key, (map.get(key) ?? 0) + amount);
const largestFirst = (map) => [...map].sort((a, b) => b[1] - a[1]);

const tag = (kind, text = words(kind)) => h(`span.tag.${kind}`, text);
const empty = (text) => h("p.empty", text);
const note = (...text) => h("p.note", ...text);
const button = (key, text, onclick, attributes) => h("button", { "data-key": key, onclick, ...attributes }, text);
const clipped = (selector, text, ...more) => h(`${selector}.clip`, { title: text }, text, more);
const meter = (share, mark) =>
  h("div.meter", h("span", { style: { width: `${100 * share}%` } }), mark && h("b", { style: { left: `${100 * mark}%` } }));
const swatch = (colour) => h("span.swatch", { style: { background: colour } });
const facts = (pairs, kind = "facts") => h(`dl.${kind}`, pairs.map(([name, value]) => [h("dt", name), h("dd", value)]));

function table(headings, rows, kind = "plain") {
  const head = headings.map((each) => (each instanceof Node ? each : h("th", each)));
  const body = h("tbody", rows.map((cells) => h("tr", cells)));
  return h("div.scroll", { tabindex: 0, "data-key": "table" }, h(`table.${kind}`, h("thead", h("tr", head)), body));
}

/** A card whose body is drawn again when one of `needs`, which name parts of `state`, has changed. */
function panel(title, needs, draw, ...controls) {
  const body = h("div");
  const element = h("section.card", h("div.head", h("h2", title), h("div.controls", controls)), body);
  let drawn = null;
  const redraw = () => {
    drawn = needs.map((name) => state[name]);
    fill(body, draw(redraw));
  };
  // A control's own handler runs first, so it needs only to change what `draw` reads.
  element.firstChild.addEventListener("input", redraw);
  return { element, update: () => needs.every((name, at) => drawn?.[at] === state[name]) || redraw() };
}

const search = (label) => h("input", { type: "search", placeholder: label, "aria-label": label });
const labelled = (text, control) => h("label", `${text} `, control);
function choice(options, chosen) {
  const select = h("select", options.map(([value, text]) => h("option", { value }, text)));
  select.value = chosen;
  return select;
}

/** Only a page of a list is ever in the document. It goes back to the first page when `query` changes. */
function pager(noun, size) {
  let page = 0, lastQuery;
  return (items, redraw, query) => {
    const last = Math.max(0, Math.ceil(items.length / size) - 1);
    page = query === lastQuery ? Math.min(page, last) : 0;
    lastQuery = query;
    const turn = (text, to) => button(`${noun} ${text}`, text, () => {
      page = Math.max(0, page + to);
      redraw();
    }, { "aria-label": `${text} ${noun}`, "aria-disabled": page + to < 0 || page + to > last });
    const shown = items.slice(page * size, (page + 1) * size);
    const place = `${capital(noun)} ${number(page * size + 1)}–${number(page * size + shown.length)} of ${number(items.length)}`;
    return [shown, last > 0 && h("div.pager", place, turn("Previous", -1), turn("Next", 1))];
  };
}
