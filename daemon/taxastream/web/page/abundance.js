// The abundance table: the reads of each OTU in each sample.

export const RANKS = ["phylum", "class", "order", "family", "genus", "species"];
export const SPECIES = RANKS.length - 1;
export const ANIMAL_STATUSES = ["known", "ambiguous", "novel"];
const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** The table from the API's columns. A row is a sample's OTU, and a sample's `otus` are its rows that are animals. */
export function abundanceOf({ samples, taxa, rows: columns }) {
  for (const sample of samples) Object.assign(sample, { otus: [], text: sample.name.toLowerCase() });
  for (const taxon of taxa) taxon.animal = ANIMAL_STATUSES.includes(taxon.status);
  const rows = columns.reads.map((reads, at) => ({
    reads,
    sample: samples[columns.sample[at]],
    taxon: taxa[columns.taxon[at]],
    id: columns.taxon_id[at],
    identity: columns.identity[at],
    similarity: columns.similarity[at],
    nearest: columns.nearest[at],
    flags: columns.flags[at],
  }));
  for (const row of rows) if (row.taxon.animal) row.sample.otus.push(row);
  const named = samples.filter((sample) => sample.name).sort((a, b) => naturally(a.name, b.name));
  named.forEach((sample, place) => (sample.order = place));
  const untagged = samples.find((sample) => !sample.name)?.reads ?? 0;
  return { rows, untagged, samples: named, fieldSamples: named.filter((sample) => !sample.control) };
}

/** A taxon's name at a rank, or "Unresolved" and its deepest name above that rank. */
function labelAt(taxon, rank) {
  if (rank === SPECIES) return taxon.name;
  return taxon.lineage[rank] || `Unresolved ${taxon.lineage.slice(0, rank).findLast(Boolean) ?? "animals"}`;
}

export const largestFirst = (map) => [...map].sort(([, a], [, b]) => b - a);
export const sumByKey = (items, keyOf = ([key]) => key, amountOf = ([, amount]) => amount) =>
  items.reduce((sums, item) => sums.set(keyOf(item), (sums.get(keyOf(item)) ?? 0) + amountOf(item)), new Map());
export const readsByLabel = (sample, rank) => sumByKey(sample.otus, (otu) => labelAt(otu.taxon, rank), (otu) => otu.reads);
