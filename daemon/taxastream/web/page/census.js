// The taxa of each sample, as the views want them.

const RANKS = ["phylum", "class", "order", "family", "genus", "species"];
const SPECIES = RANKS.length - 1;
const ANIMALS = ["known", "ambiguous", "novel"];
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function censusOf({ samples, taxa, rows: columns }) {
  for (const sample of samples) Object.assign(sample, { animals: [], text: sample.name.toLowerCase() });
  for (const taxon of taxa) taxon.animal = ANIMALS.includes(taxon.status);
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
  for (const row of rows) if (row.taxon.animal) row.sample.animals.push(row);
  const named = samples.filter((sample) => sample.name).sort((a, b) => naturally(a.name, b.name));
  named.forEach((sample, place) => (sample.order = place));
  const untagged = samples.find((sample) => !sample.name)?.reads ?? 0;
  return { rows, untagged, samples: named, field: named.filter((sample) => !sample.control) };
}

/** What a taxon counts as at a rank that it may not be named to. */
function labelAt(taxon, rank) {
  if (rank === SPECIES) return taxon.name;
  return taxon.lineage[rank] || `Unresolved ${taxon.lineage.slice(0, rank).findLast(Boolean) ?? "animals"}`;
}

function readsByLabel(sample, rank) {
  const reads = new Map();
  for (const row of sample.animals) tally(reads, labelAt(row.taxon, rank), row.reads);
  return reads;
}

/** Those whose name holds one of the texts between commas. */
function samplesMatching(query) {
  const parts = query.toLowerCase().split(",").map((part) => part.trim()).filter(Boolean);
  return state.census.samples.filter((sample) => !parts.length || parts.some((part) => sample.text.includes(part)));
}

const rankChoice = () => choice(RANKS.map((rank, at) => [at, capital(rank)]), SPECIES);
const sampleSearch = () => search("Find samples: a, b, …");
const sampleName = (selector, sample) => clipped(selector, sample.name, sample.control && [" ", tag("control")]);

/** Why a view of taxa has nothing to show. */
function nothingYet(filtered) {
  const { status, census } = state;
  if (!status.surveyed) return empty("This run was started with --calls-only, so it lists no taxa. reads.tsv has the calls.");
  if (filtered && census.rows.length) return empty("Nothing matches.");
  if (status.state === "finished") return empty("No animal had enough reads for a consensus.");
  return empty(status.reads ? `A taxon shows here once it has ${DETECTED} reads in a sample.` : "Waiting for the first reads.");
}
