// Three views of the abundance table: Taxonomy (a tree), Compare (samples side by side) and Table.

import { ANIMAL_STATUSES, largestFirst, RANKS, readsByLabel, SPECIES, sumByKey } from "./abundance.js";
import { button, capital, clipped, h, memo, note, number, numberCell, percent, shareCells, sum, table, tag, words } from "./dom.js";
import { choice, labelled, nothingYet, pager, panel, rankChoice, sampleName, sampleSearch, samplesMatching, search } from "./panels.js";
import { state } from "./source.js";

const BRANCHES = 40; // children of a clade that show before "more"

function treeOf(samples) {
  const clade = (name, rank, path) => ({ name, rank, path, reads: 0, samples: 0, last: null, children: new Map() });
  const root = clade("", "", ""), chains = new Map();
  function chainOf(taxon) {
    const chain = [root];
    [...taxon.lineage.slice(0, SPECIES), taxon.name].forEach((name, rank) => {
      if (!name) return;
      const { children, path } = chain.at(-1), key = `${rank} ${name}`;
      if (!children.has(key)) children.set(key, clade(name, RANKS[rank], `${path}\t${key}`));
      chain.push(children.get(key));
    });
    chain.at(-1).status = taxon.status;
    chains.set(taxon, chain);
    return chain;
  }
  for (const sample of samples) {
    for (const { taxon, reads } of sample.otus) {
      for (const node of chains.get(taxon) ?? chainOf(taxon)) {
        node.reads += reads;
        node.samples += node.last !== sample;
        node.last = sample;
      }
    }
  }
  return root;
}

export function taxonomyView() {
  const query = sampleSearch(), unfolded = new Map(); // by path: how many children show
  const treeFor = memo((abundance, text) => treeOf(samplesMatching(text, abundance)));
  return [panel("Taxonomy", ["abundance"], () => {
    const root = treeFor(state.abundance, query.value), rows = [];
    const small = state.abundance.rows.filter((row) => row.taxon.animal).length <= 12;
    const unfold = (key, text, path, shown, attributes) =>
      button(key, text, () => unfolded.set(path, shown), { class: "plain", ...attributes });
    const indented = (depth, ...content) => h("th.clip", { scope: "row", style: { paddingLeft: `${0.4 + 1.1 * depth}rem` } }, content);
    function list(parent, depth, shown) {
      const children = [...parent.children.values()].sort((a, b) => b.reads - a.reads);
      for (const node of children.slice(0, shown)) {
        const leaf = !node.children.size;
        const open = unfolded.get(node.path) ?? (small || (node.reads > 0.3 * root.reads && node.children.size <= 12) ? BRANCHES : 0);
        const label = [h("span.twist", { "aria-hidden": true }, leaf ? "" : open ? "▾" : "▸"), node.name];
        rows.push([
          indented(depth, leaf ? label : unfold(node.path, label, node.path, open ? 0 : BRANCHES, { "aria-expanded": String(open > 0) })),
          h("td.soft", leaf ? tag(node.status) : node.rank),
          shareCells(node.reads, root.reads), numberCell(node.samples),
        ]);
        if (open) list(node, depth + 1, open);
      }
      if (children.length > shown) {
        rows.push([indented(depth + 1, unfold(`more${parent.path}`, `${number(children.length - shown)} more…`, parent.path, 2 * shown))]);
      }
    }
    list(root, 0, unfolded.get("") ?? BRANCHES);
    if (!rows.length) return nothingYet(query.value);
    return table(["Taxon", "Rank", h("th.number", "Reads"), h("th.number", "Share"), h("td"), h("th.number", "Samples")], rows);
  }, query)];
}

export function compareView() {
  const query = sampleSearch(), rank = rankChoice(), pagedSamples = pager("samples", 8), pagedTaxa = pager("taxa", 40);
  return [panel("Samples side by side", ["abundance"], () => {
    const [samples, samplePages] = pagedSamples(samplesMatching(query.value), query.value);
    const reads = samples.map((sample) => readsByLabel(sample, +rank.value));
    const totals = reads.map((each) => sum([...each.values()]));
    const [labels, taxonPages] = pagedTaxa(largestFirst(sumByKey(reads.flatMap((each) => [...each]))), `${rank.value} ${samples[0]?.name}`);
    const rows = labels.map(([label]) => [clipped("th", label), reads.map((each, at) => heatCell(each.get(label), totals[at]))]);
    const headings = samples.map((sample) => h("th.number", breakable(sample.name), sample.control && [" ", tag("control")]));
    if (!rows.length) return [nothingYet(query.value), samplePages];
    return [table(["Taxon", ...headings], rows, "heat"), note("Reads. A darker cell is a larger share of its sample."), samplePages, taxonPages];
  }, query, labelled("Rank", rank))];
}

const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);

function heatCell(reads, total) {
  if (!reads) return h("td.number.soft", "·");
  const style = { background: `rgb(70 160 220 / ${(0.1 + 0.9 * Math.sqrt(reads / total)).toFixed(2)})` };
  return h("td.number", { style, title: `${percent(reads, total)} of the sample` }, number(reads));
}

/** Each column's heading, the value that it sorts by, and its cell. */
const COLUMNS = [
  { name: "Sample", key: (row) => row.sample.order, cell: (row) => sampleName("td", row.sample) },
  { name: "Taxon", key: (row) => row.taxon.name, cell: ({ taxon }) => h("td.clip", { title: taxon.lineage.filter(Boolean).join(" › ") }, taxon.name) },
  { name: "Status", key: (row) => row.taxon.status, cell: (row) => h("td", tag(row.taxon.status)) },
  { name: "Reads", numeric: true, key: (row) => row.reads, cell: (row) => numberCell(row.reads) },
  { name: "Nearest reference", key: (row) => row.nearest, cell: (row) => clipped("td.soft", row.nearest) },
  { name: "Identity", numeric: true, key: (row) => row.identity ?? -1, cell: ({ identity }) => h("td.number", identity != null && `${identity.toFixed(1)}%`) },
  { name: "Similarity", numeric: true, key: (row) => row.similarity ?? -1, cell: (row) => h("td.number", row.similarity?.toFixed(3)) },
  { name: "Flags", key: (row) => row.flags, cell: (row) => h("td.soft", words(row.flags).replaceAll(",", ", ")) },
  { name: "Taxon id", key: (row) => row.id, cell: (row) => h("td.soft", h("code", row.id)) },
];

const sortedRows = memo(({ rows }, { column, direction }) => {
  const { key } = COLUMNS.find(({ name }) => name === column), keyed = rows.map((row) => ({ row, value: key(row) }));
  return keyed.sort((a, b) => direction * ((a.value > b.value) - (a.value < b.value))).map(({ row }) => row);
});

export function tableView() {
  const query = search("Search taxa, samples, flags"), paged = pager("rows", 50);
  const status = choice([["", "Any"], ...[...ANIMAL_STATUSES, "artefact", "off_target"].map((name) => [name, capital(words(name))])], "");
  let order = { column: "Reads", direction: -1 };
  return [panel("Taxa by sample", ["abundance"], () => {
    const terms = query.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = sortedRows(state.abundance, order).filter((row) =>
      (!status.value || row.taxon.status === status.value) && terms.every((term) => matches(row, term)));
    const [rows, pages] = paged(matching, JSON.stringify([terms, status.value, order]));
    if (!rows.length) return nothingYet(true);
    const headings = COLUMNS.map(({ name, numeric }) => {
      const direction = order.column === name ? order.direction : 0;
      const sort = () => (order = { column: name, direction: -direction || (numeric ? -1 : 1) });
      return h(numeric ? "th.number" : "th", { "aria-sort": ["descending", null, "ascending"][direction + 1] },
        button(name, name + [" ▾", "", " ▴"][direction + 1], sort, { class: "plain" }));
    });
    return [table(headings, rows.map((row) => COLUMNS.map(({ cell }) => cell(row)))), pages];
  }, query, labelled("Status", status))];
}

function matches({ sample, taxon, nearest, flags, id }, term) {
  taxon.text ??= [taxon.name, taxon.status, ...taxon.lineage].join("\t").toLowerCase();
  return taxon.text.includes(term) || sample.text.includes(term) || id.startsWith(term)
    || (flags && `${flags} ${words(flags)}`.includes(term)) || (nearest !== taxon.name && nearest.toLowerCase().includes(term));
}
