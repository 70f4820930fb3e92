// The Methods view: a paragraph for a paper, the versions, and the files of a run.

import { button, definitions, h } from "./dom.js";
import { pair, panel } from "./panels.js";
import { ask, attempt, LIVE, state } from "./source.js";

const FILES = [
  ["report.html", "This page in one file, to keep or to send"],
  ["taxa.tsv", "A row for each taxon in each sample"],
  ["consensus.fasta", "The barcode of each row, by its taxon id"],
  ["reads.tsv", "The call of each read"],
  ["alerts.jsonl", "Every event of every alert"],
  ["exports/", "When the run ends: Kraken-style reports, a table of counts, BIOM, and a Darwin Core archive for GBIF"],
];

export function methodsView() {
  const download = LIVE && button("report", "Download the report", () => attempt("The report could not be made", async () => {
    const href = URL.createObjectURL(await (await ask("report")).blob());
    h("a", { href, download: "report.html" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }));
  const versions = () => Object.entries({ ...state.status.versions, "Chart.js": Chart.version });
  return [
    panel("Methods", ["status"], () => h("p.prose", state.status.methods ?? "The run has not begun.")),
    pair(
      panel("Versions", ["status"], () => definitions(versions().map(([name, version]) => [name, h("code", version)]))),
      panel("Files in the run's folder", ["status"], () => definitions(FILES.map(([name, use]) => [h("code", name), use])), download)),
  ];
}
