// Ratios of two events, such as instructions per cycle.
/* global formatRatio */
/* exported ratiosOf, WeighedRatio */

const FEWEST_SAMPLES = 5;
const EVENT_ALIASES = new Map([["cpu-cycles", "cycles"], ["branch-instructions", "branches"]]);

// "cpu_atom/cycles/upp" is {pmu: "cpu_atom", kind: "cycles", levels: "u"}.
function parseEventName(name) {
  const [, pmu = "cpu", inPmu, plain, modifiers] =
    /^(?:([^/]*)\/([^/,]*)[^/]*\/|([^/]*?))(?::?(?<=[:/])([ukhpPGHSDIWeb]*))?$/.exec(name) ?? [];
  const kind = inPmu ?? plain ?? name;
  const levels = [..."ukh"].filter(level => modifiers?.includes(level)).join("");
  return {pmu, kind: EVENT_ALIASES.get(kind) ?? kind, levels};
}

function wellKnownRatio(above, below) {
  const [top, bottom] = [above, below].map(({name}) => parseEventName(name));
  const missed = /^(.*)-misses$/.exec(top.kind)?.[1];
  if (top.pmu !== bottom.pmu || top.levels !== bottom.levels)
    return null;
  if (top.kind === "instructions" && bottom.kind === "cycles")
    return {name: "IPC", isHighGood: true};
  if (missed && ["s", "es", "-references"].some(ending => missed + ending === bottom.kind))
    return {name: `${missed} miss rate`, scale: 100, unit: "%"};
  if (missed && bottom.kind === "instructions")
    return {name: `${missed} MPKI`, scale: 1000};
  if (top.kind.endsWith("-cycles") && top.kind !== "ref-cycles" && bottom.kind === "cycles")
    return {name: `${top.kind} share`, scale: 100, unit: "%"};
  return null;
}

// The well-known ones, and then each other event over the one that is shown.
function ratiosOf(events, shown) {
  const alike = events.filter(({hasStacks}) => hasStacks === shown.hasStacks);
  const known = [];
  const others = [];
  for (const above of alike) {
    for (const below of alike.filter(event => event !== above)) {
      const plain = {above, below, scale: 1, unit: "", isHighGood: false};
      const ratio = wellKnownRatio(above, below);
      if (ratio && !known.some(({name}) => name === ratio.name))
        known.push({...plain, ...ratio, isWellKnown: true});
      else if (below === shown)
        others.push({...plain, ...perUnit(above, below)});
    }
  }
  return [...known.sort((a, b) => b.isHighGood - a.isHighGood), ...others];
}

function perUnit(above, below) {
  const nameOf = ({name, isTime}) => (isTime ? `ms of ${name}` : name);
  const scale = (below.isTime ? 1e6 : 1) / (above.isTime ? 1e6 : 1);
  return {name: `${nameOf(above)} per ${nameOf(below)}`, scale};
}

// A ratio within one selection.
class WeighedRatio {
  constructor(ratio, weightsOf) {
    Object.assign(this, ratio);
    this.top = weightsOf(ratio.above);
    this.bottom = weightsOf(ratio.below);
    this.overall = this.of(this.top.sum, this.bottom.sum);
  }

  // NaN where there is nothing to divide by, or there are too few samples to tell.
  of(top, bottom) {
    const samples = (event, weights, share) => (event.isExact ? Infinity : weights.samples * share);
    const share = bottom / this.bottom.sum;
    const isReliable = samples(this.below, this.bottom, share) >= FEWEST_SAMPLES &&
      samples(this.above, this.top, Math.max(share, top / this.top.sum)) >= FEWEST_SAMPLES;
    return bottom && isReliable ? this.scale * top / bottom : NaN;
  }

  // From -1 to 1: a quarter of the overall value to four times it, with the worse end positive.
  badness(value) {
    const octaves = Math.log2(value / this.overall) || 0;
    return Math.max(-1, Math.min(1, octaves / 2)) * (this.isHighGood ? -1 : 1);
  }

  format(value) {
    return Number.isNaN(value) ? "–" : formatRatio(value) + this.unit;
  }
}
