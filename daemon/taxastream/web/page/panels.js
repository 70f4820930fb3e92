// Panels and their controls. A view is a list of panels, and a panel is { element, update }.

import { RANKS, SPECIES } from "./abundance.js";
import { button, capital, clipped, empty, fill, h, memo, number, tag } from "./dom.js";
import { DETECTION_READS } from "./rarefaction.js";
import { state } from "./source.js";

/** A card whose body is drawn again when one of `needs`, which name parts of `state`, has changed. */
export function panel(title, needs, draw, ...controls) {
  const body = h("div");
  const element = h("section.card", h("div.head", h("h2", title), h("div.controls", controls)), body);
  const redraw = () => fill(body, draw()), redrawIfChanged = memo(redraw);
  // A control's or button's own handler runs first, so it needs only to change what `draw` reads.
  element.firstChild.addEventListener("input", redraw);
  body.addEventListener("click", ({ target }) => target.closest("button") && state.abundance && redraw());
  return { element, update: () => redrawIfChanged(...needs.map((name) => state[name])) };
}

export const group = (selector, panels) =>
  ({ element: h(selector, panels.map(({ element }) => element)), update: () => panels.forEach((each) => each.update()) });
export const pair = (...panels) => group("div.pair", panels);

export const search = (label) => h("input", { type: "search", placeholder: label, "aria-label": label });
export const labelled = (text, control) => h("label", `${text} `, control);
export const choice = (options, chosen) =>
  Object.assign(h("select", options.map(([value, text]) => h("option", { value }, text))), { value: chosen });
export const rankChoice = () => choice(RANKS.map((rank, at) => [at, capital(rank)]), SPECIES);
export const sampleSearch = () => search("Find samples: a, b, …");
export const sampleName = (selector, sample) => clipped(selector, sample.name, sample.control && [" ", tag("control")]);

/** The samples whose name holds one of the query's texts between commas; all, if it has none. */
export function samplesMatching(query, { samples } = state.abundance) {
  const parts = query.toLowerCase().split(",").map((part) => part.trim()).filter(Boolean);
  return samples.filter((sample) => !parts.length || parts.some((part) => sample.text.includes(part)));
}

/** A function that gives [the current page of a list, its buttons]. It goes back to the first page when `query` changes. */
export function pager(noun, size) {
  let page = 0, lastQuery;
  return (items, query) => {
    const last = Math.max(0, Math.ceil(items.length / size) - 1);
    page = query === lastQuery ? Math.min(page, last) : 0;
    lastQuery = query;
    const turn = (text, to) => button(`${noun} ${text}`, text, () => (page = Math.max(0, page + to)),
      { "aria-label": `${text} ${noun}`, "aria-disabled": page + to < 0 || page + to > last });
    const shown = items.slice(page * size, (page + 1) * size);
    const place = `${capital(noun)} ${number(page * size + 1)}–${number(page * size + shown.length)} of ${number(items.length)}`;
    return [shown, last > 0 && h("div.pager", place, turn("Previous", -1), turn("Next", 1))];
  };
}

/** The message that says why a view of taxa has nothing to show. */
export function nothingYet(filtered) {
  const { status, abundance } = state;
  if (!status.surveyed) return empty("This run was started with --calls-only, so it lists no taxa. reads.tsv has the calls.");
  if (filtered && abundance.rows.length) return empty("Nothing matches.");
  if (status.state === "finished") return empty("No animal had enough reads for a consensus.");
  return empty(status.reads ? `A taxon shows here once it has ${DETECTION_READS} reads in a sample.` : "Waiting for the first reads.");
}
