// What the panels show, worked out from the state.
/* global Palette, CalleeFrame, CallerFrame, WeighedRatio, ratiosOf */
/* exported View */

const EVERYTHING = {threads: null, range: null};

// A test for names: /pattern/flags, or else text in any letter case. Throws if the pattern is bad.
function nameMatcher(query) {
  const [, source, flags] = /^\/(.+)\/([gimsuy]*)$/.exec(query) ?? [];
  if (source) {
    const pattern = new RegExp(source, flags.replace(/[gy]/g, ""));
    return name => pattern.test(name);
  }
  const text = query.toLowerCase();
  return name => name.toLowerCase().includes(text);
}

class View {
  constructor(recording, state, previous) {
    this.recording = recording;
    this.state = state;
    this.results = new Map();
    this.earlierResults = previous?.results ?? new Map();
    this.event = recording.events.find(({name}) => name === state.event);
    this.selection = this.usable(state.threads, state.range);
    this.pinned = this.usable(state.pinnedThreads, state.pinnedRange);
    this.weights = this.weightsOf(this.event);
    this.otherEvents = recording.events.filter(
      event => event !== this.event && (!this.selection.range || event.points.slice.length));
    this.chooseBaseline();
    this.measure = this.baseline && state.baselineWidths ? "baseline" : "weight";
    this.hasTotals = this.event.hasStacks && (this.baseline?.hasStacks ?? true);
    this.chooseRatios();
    this.search();
    this.hottestObjects = this.remember(["objects", state.event], () => recording.hottestObjects(
      this.weightsOf(this.event, EVERYTHING)));
    this.palette = new Palette(recording, this.hottestObjects);
  }

  // Reuses what the previous view worked out for the same `inputs`.
  remember(inputs, compute) {
    const key = JSON.stringify(inputs);
    if (!this.results.has(key))
      this.results.set(key, this.earlierResults.get(key) ?? compute());
    return this.results.get(key);
  }

  usable(threads, range) {
    return {threads, range: this.event.points.slice.length ? range : null};
  }

  weightsOf(samples, selection = this.selection) {
    const key = ["weights", samples.key, selection];
    return this.remember(key, () => ({key, ...this.recording.weigh(samples, selection)}));
  }

  // The earlier recording gets the same selection: its threads of those names, and the same times.
  chooseBaseline() {
    const {event, selection: {threads, range}} = this;
    this.baseline = null;
    this.baselineNote = "";
    if (this.state.baseline === "pinned")
      this.baseline = this.weightsOf(event, this.pinned);
    if (this.state.baseline !== "recording" || !event.baseline)
      return;
    if (range && !event.baseline.points.slice.length) {
      this.baselineNote = "The baseline has no times, so a range can't be compared with it.";
      return;
    }
    const partners = threads && this.recording.baselineThreadsOf(threads);
    this.baseline = this.weightsOf(event.baseline, {threads: partners, range});
    if (partners && !partners.length)
      this.baselineNote = "The baseline has no such thread.";
  }

  // `ratio` colours the graph. The tables have a column for each of `ratioColumns`.
  chooseRatios() {
    const weigh = ratio => new WeighedRatio(ratio, event => this.weightsOf(event));
    this.ratios = ratiosOf([this.event, ...this.otherEvents], this.event);
    const chosen = this.isFlatComparison()
      ? null : this.ratios.find(({name}) => name === this.state.colour);
    this.ratio = chosen ? weigh(chosen) : null;
    const first = chosen ?? this.ratios.find(({isWellKnown}) => isWellKnown);
    this.ratioColumns = first ? [weigh(first)] : [];
  }

  // Folded arguments are searched only by text that has a bracket, or it would match unseen.
  search() {
    const query = this.state.search.trim();
    this.found = null;
    this.searchError = "";
    try {
      const isMatch = nameMatcher(query);
      const test = ({name}, index) =>
        isMatch(this.nameOf(index)) || (query.includes("<") && isMatch(name));
      if (query) {
        this.found = this.remember(["found", query, this.state.fullNames],
                                   () => Uint8Array.from(this.recording.functions, test));
      }
    } catch (error) {
      this.searchError = `Invalid regular expression: ${error.message.replace(/^.*: /, "")}`;
    }
  }

  // The functions to step through: those that were found, or else the selected one.
  marked() {
    const {selected} = this.state;
    return this.found ?? (selected === null ? null : this.remember(
      ["marked", selected],
      () => Uint8Array.from(this.recording.functions, (_, index) => index === selected)));
  }

  nameOf(functionIndex) {
    const {name, shortName} = this.recording.functions[functionIndex];
    const object = this.recording.objectNameOf(functionIndex);
    if (name === "[unknown]" && object !== name)
      return `${name} in ${object}`;
    return this.state.fullNames ? name : shortName ?? name;
  }

  // Where only one side has stacks, only the running functions can be compared.
  isFlatComparison() {
    return Boolean(this.baseline) && this.baseline.hasStacks !== this.event.hasStacks;
  }

  rootFrame() {
    const {recording, weights, baseline, ratio} = this;
    const isFlat = this.isFlatComparison();
    const series = [weights, baseline, ratio?.top, ratio?.bottom].filter(Boolean);
    const isInverted = this.state.inverted || isFlat;
    return this.remember(
      ["root", isInverted, Boolean(baseline), series.map(({key}) => key)],
      () => new (isInverted ? CallerFrame : CalleeFrame)(
        {recording, weights, baseline, series, isFlat}));
  }
}
