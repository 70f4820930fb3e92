// Charts, by Chart.js. No chart tells things apart by colour alone.

import { empty, h, number } from "./dom.js";

// Okabe and Ito's colours for colour-blind readers, and Paul Tol's indigo; each with the ink that reads on it.
export const BLUE = "#0072b2";
export const ORANGE = "#d55e00";
export const PALETTE = [
  [BLUE, "#fff"], ["#e69f00", "#000"], ["#009e73", "#000"], ["#cc79a7", "#000"],
  ["#56b4e9", "#000"], [ORANGE, "#000"], ["#332288", "#fff"], ["#f0e442", "#000"],
];
export const OTHER_TAXA = ["#ccd4da", "#000"];
export const SHAPES = ["circle", "rect", "triangle", "rectRot", "crossRot", "star", "cross"];

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#53636f", locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.documentElement).fontFamily;
Chart.defaults.plugins.legend.display = false;

export const axis = (text, more) => ({ type: "linear", title: { display: true, text }, grid: { color: "#edf0f3" }, ...more });

/** A canvas for a chart. `draw` takes a Chart.js configuration, or a text that says why there is none. */
export function chart(label, kind = "chart") {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  const box = h(`div.${kind}`, canvas), placeholder = empty("");
  let drawn = null, last = "";
  function draw(config) {
    const text = JSON.stringify(config);
    if (text === last) return;
    last = text;
    box.hidden = typeof config === "string";
    placeholder.hidden = !box.hidden;
    if (box.hidden) placeholder.textContent = config;
    else if (!drawn) drawn = new Chart(canvas, config);
    else Object.assign(drawn, { data: config.data, options: config.options }).update();
  }
  return { element: h("div", box, placeholder), draw, destroy: () => drawn?.destroy() };
}

export function chartPanel(title, configure) {
  const { element, draw } = chart(title);
  return { element: h("section.card", h("div.head", h("h2", title)), element), update: () => draw(configure()) };
}

export function histogram({ step, counts }, name) {
  const first = counts.findIndex(Boolean), end = counts.findLastIndex(Boolean) + 1;
  const labels = counts.map((_, bin) => number(bin * step) + (bin === counts.length - 1 ? "+" : ""));
  const shown = (values) => values.slice(Math.max(0, first - 2), end + 2);
  const x = axis(name, { type: "category", grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 10 } });
  const bars = { label: "Reads", data: shown(counts), backgroundColor: BLUE, barPercentage: 1, categoryPercentage: 0.9 };
  return { type: "bar", data: { labels: shown(labels), datasets: [bars] }, options: { scales: { x, y: axis("Reads") } } };
}

export function lineChart(datasets, x, y, options) {
  const scales = { x: axis(x, { min: 0 }), y: axis(y, { beginAtZero: true, grace: "5%" }) };
  const interaction = { mode: "nearest", intersect: false };
  return {
    type: "line",
    data: { datasets: datasets.map((each) => ({ borderColor: BLUE, borderWidth: 2, pointRadius: 0, ...each })) },
    options: { scales, interaction, ...options },
  };
}
