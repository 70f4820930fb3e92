// Rarefaction: the taxa that fewer reads would have detected, and that more would. docs/page.md gives the method.

import { count, number, sum } from "./dom.js";

export const DETECTION_READS = 10; // reads at which a run lists a taxon while it goes on
const RATE_WINDOW = 1800; // seconds over which the rate is taken, since files come minutes apart
const LEAST_SPAN = 20; // seconds of arrivals that a rate needs
const LITTLE_GAIN = 0.03; // a gain under this share of what is found is not worth waiting for
const SHALLOW_READS = 100; // reads under which a sample without a detection may just need more
export const ROUGH_TIMES = 4; // times the reads so far, past which an estimate is called rough

/** The chance that a taxon with this many reads would have been detected in a share of the run: a binomial tail. */
function detectionChance(reads, share) {
  if (reads < DETECTION_READS) return 0;
  if (share >= 1) return 1;
  let term = (1 - share) ** reads, missed = 0;
  for (let seen = 0; seen < DETECTION_READS && term; seen++) {
    missed += term;
    term *= (((reads - seen) / (seen + 1)) * share) / (1 - share);
  }
  return 1 - missed;
}

/** Taxa detected with `times` the sample's reads. Each doubling to come is taken to add as many as the last did. */
export function detected(sample, times) {
  const within = (share) => sum(sample.otus, (row) => detectionChance(row.reads, share));
  sample.found ??= within(1);
  sample.lastDoubling ??= sample.found - within(0.5);
  return times < 1 ? within(times) : sample.found + sample.lastDoubling * Math.log2(times);
}

/** Reads a second as they arrive, or null. What was there at the start says nothing of the sequencer's rate. */
export function arrivalRate({ timeline, now, reads, state: phase }) {
  const points = timeline.slice(1).map(({ time, reads, lag }) => ({ arrived: time - lag, reads }));
  if (!points.length) return null;
  const end = phase === "finished" ? timeline.at(-1).time : now;
  const start = points.findLast((point) => point.arrived <= Math.max(points[0].arrived + 0.1, end - RATE_WINDOW));
  const span = end - start.arrived;
  return span >= LEAST_SPAN && reads > start.reads ? (reads - start.reads) / span : null;
}

/** What another hour would add to the field samples' detections or, without a rate, what twice the reads would. */
export function extrapolate({ status, abundance }) {
  const rate = status.state === "running" && arrivalRate(status);
  const times = rate ? 1 + (3600 * rate) / status.reads : 2;
  const found = sum(abundance.fieldSamples, (sample) => detected(sample, 1));
  const gain = sum(abundance.fieldSamples, (sample) => detected(sample, times)) - found;
  const more = rate ? "Another hour" : "Twice the reads";
  const gained = gain < 0.5 ? "probably find nothing more" : `add about ${count(gain, "detection")} to the ${number(found)} so far`;
  const shallow = abundance.fieldSamples.filter(({ name, reads, found }) => name !== "unclassified" && !found && reads > 0 && reads < SHALLOW_READS).length;
  const little = gain < Math.max(0.5, LITTLE_GAIN * found);
  const text = little && shallow ? `Too few reads for any detection in ${count(shallow, "sample")}.` : `${more} would ${gained}.`;
  return { times, found, more, text, rough: times > ROUGH_TIMES, enough: little && !shallow };
}
