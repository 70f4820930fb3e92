// Three views of the taxa: a tree, samples side by side, and the table.

const BRANCHES = 40; // of a clade, that show before "more"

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
    for (const { taxon, reads } of sample.animals) {
      for (const node of chains.get(taxon) ?? chainOf(taxon)) {
        node.reads += reads;
        node.samples += node.last !== sample;
        node.last = sample;
      }
    }
  }
  return root;
}

function taxonomyView() {
  const query = sampleSearch(), unfolded = new Map(); // by path: how many children show
  let made = {};
  return [panel("Taxonomy", ["census"], (redraw) => {
    if (made.census !== state.census || made.query !== query.value) {
      made = { census: state.census, query: query.value, root: treeOf(samplesMatching(query.value)) };
    }
    const { root } = made, rows = [], small = state.census.rows.filter((row) => row.taxon.animal).length <= 12;
    const unfold = (key, text, path, shown, attributes) => button(key, text, () => {
      unfolded.set(path, shown);
      redraw();
    }, { class: "plain", ...attributes });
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
          h("td.number", number(node.reads)), h("td.number", percent(node.reads, root.reads)),
          h("td.wide", meter(node.reads / root.reads)), h("td.number", number(node.samples)),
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

function compareView() {
  const query = sampleSearch(), rank = rankChoice(), pagedSamples = pager("samples", 8), pagedTaxa = pager("taxa", 40);
  return [panel("Samples side by side", ["census"], (redraw) => {
    const [samples, samplePages] = pagedSamples(samplesMatching(query.value), redraw, query.value);
    const reads = samples.map((sample) => readsByLabel(sample, +rank.value)), all = new Map();
    const totals = reads.map((each) => sum([...each.values()]));
    for (const each of reads) each.forEach((amount, label) => tally(all, label, amount));
    const [labels, taxonPages] = pagedTaxa(largestFirst(all), redraw, `${rank.value} ${samples[0]?.name}`);
    const rows = labels.map(([label]) => [clipped("th", label), reads.map((each, at) => heat(each.get(label), totals[at]))]);
    const headings = samples.map((sample) => h("th.number", breakable(sample.name), sample.control && [" ", tag("control")]));
    if (!rows.length) return [nothingYet(query.value), samplePages];
    return [table(["Taxon", ...headings], rows, "heat"), note("Reads. A darker cell is a larger share of its sample."), samplePages, taxonPages];
  }, query, labelled("Rank", rank))];
}

const breakable = (name) => name.split(/(?<=_)/).map((part) => [part, h("wbr")]);

function heat(reads, total) {
  if (!reads) return h("td.number.soft", "·");
  const style = { background: `rgb(70 160 220 / ${(0.1 + 0.9 * Math.sqrt(reads / total)).toFixed(2)})` };
  return h("td.number", { style, title: `${percent(reads, total)} of the sample` }, number(reads));
}

/** Heading, value, and whether it is a figure. */
const COLUMNS = [
  ["Sample", (row) => row.sample.order],
  ["Taxon", (row) => row.taxon.name],
  ["Status", (row) => row.taxon.status],
  ["Reads", (row) => row.reads, true],
  ["Nearest reference", (row) => row.nearest],
  ["Identity", (row) => row.identity ?? -1, true],
  ["Similarity", (row) => row.similarity ?? -1, true],
  ["Flags", (row) => row.flags],
  ["Taxon id", (row) => row.id],
];

function tableView() {
  const query = search("Search taxa, samples, flags"), paged = pager("rows", 50);
  const status = choice([["", "Any"], ...[...ANIMALS, "artefact", "off_target"].map((name) => [name, capital(words(name))])], "");
  let order = { column: 3, direction: -1 }, sorted = {};
  return [panel("Taxa by sample", ["census"], (redraw) => {
    if (sorted.census !== state.census || sorted.order !== order) {
      const { column, direction } = order, keyed = state.census.rows.map((row) => [COLUMNS[column][1](row), row]);
      keyed.sort((a, b) => direction * ((a[0] > b[0]) - (a[0] < b[0])));
      sorted = { census: state.census, order, rows: keyed.map((pair) => pair[1]) };
    }
    const terms = query.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = sorted.rows.filter((row) =>
      (!status.value || row.taxon.status === status.value) && terms.every((term) => matches(row, term)));
    const [rows, pages] = paged(matching, redraw, JSON.stringify([terms, status.value, order]));
    if (!rows.length) return nothingYet(true);
    const headings = COLUMNS.map(([name, , figure], column) => {
      const direction = order.column === column ? order.direction : 0;
      const sort = () => {
        order = { column, direction: -direction || (figure ? -1 : 1) };
        redraw();
      };
      return h(figure ? "th.number" : "th", { "aria-sort": ["descending", null, "ascending"][direction + 1] },
        button(name, name + [" ▾", "", " ▴"][direction + 1], sort, { class: "plain" }));
    });
    return [table(headings, rows.map(cellsOf)), pages];
  }, query, labelled("Status", status))];
}

function matches({ sample, taxon, nearest, flags, id }, term) {
  taxon.text ??= [taxon.name, taxon.status, ...taxon.lineage].join("\t").toLowerCase();
  return taxon.text.includes(term) || sample.text.includes(term) || id.startsWith(term)
    || (flags && `${flags} ${words(flags)}`.includes(term)) || (nearest !== taxon.name && nearest.toLowerCase().includes(term));
}

const cellsOf = (row) => [
  sampleName("td", row.sample),
  h("td.clip", { title: row.taxon.lineage.filter(Boolean).join(" › ") }, row.taxon.name),
  h("td", tag(row.taxon.status)),
  h("td.number", number(row.reads)),
  clipped("td.soft", row.nearest),
  h("td.number", row.identity != null && `${row.identity.toFixed(1)}%`),
  h("td.number", row.similarity?.toFixed(3)),
  h("td.soft", words(row.flags).replaceAll(",", ", ")),
  h("td.soft", h("code", row.id)),
];
