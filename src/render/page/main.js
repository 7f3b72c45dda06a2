// The state of the page. Every control changes it through update(), which redraws the panels.
/* global byId, element, Recording, Palette, FlameGraph, Timeline, FunctionTable, formatAmount,
   formatCount, formatShare */

const EVERYTHING = {threads: null, range: null};

// A test for names: /pattern/, or else text in any letter case. Throws if the pattern is bad.
function nameMatcher(query) {
  if (/^\/.+\/$/.test(query)) {
    const pattern = new RegExp(query.slice(1, -1));
    return name => pattern.test(name);
  }
  const text = query.toLowerCase();
  return name => name.toLowerCase().includes(text);
}

class Page {
  constructor(recording) {
    this.recording = recording;
    this.state = {isInverted: false, usesBaselineWidths: false, found: null, marked: null};
    this.timeline = new Timeline(recording, change => this.select(change));
    this.flameGraph = new FlameGraph(recording);
    this.table = new FunctionTable(recording, marked => this.update({marked}));

    byId("title").textContent = byId("title").title = recording.title;
    document.title = `${recording.title} · Tallyho`;
    byId("event").append(...recording.events.map(({name}) => new Option(name)));
    this.connectControls();
    this.chooseEvent(recording.events[0]);
  }

  connectControls() {
    const toggles = (id, flag) => {
      byId(id).onclick = () => this.update({[flag]: !this.state[flag]});
    };
    toggles("inverted", "isInverted");
    toggles("differential", "isDifferential");
    toggles("baseline-widths", "usesBaselineWidths");
    byId("event").onchange = ({target}) =>
      this.chooseEvent(this.recording.events[target.selectedIndex]);
    byId("select-all").onclick = () => this.select(EVERYTHING);
    byId("pin").onclick = () => this.update({
      pinned: this.state.weights,
      baselineName: this.timeline.describe(this.state.selection),
      isDifferential: true,
    });
    byId("search").oninput = ({target}) => this.search(target.value.trim());
    byId("enlarge").onclick = ({target}) =>
      target.setAttribute("aria-pressed", document.body.classList.toggle("enlarged"));
    byId("theme").onclick = () => {
      setTheme(document.documentElement.dataset.theme !== "dark");
      this.update({});
    };
    document.onkeydown = key => this.pressed(key);
  }

  pressed(key) {
    if (key.target === byId("search"))
      return;
    if (key.key === "/") {
      key.preventDefault();
      byId("search").select();
    } else if (key.key === "Escape") {
      this.flameGraph.zoomOut();
      this.update({marked: null});
    }
  }

  chooseEvent(event) {
    const {recording} = this;
    const weights = recording.weigh(event.entries, EVERYTHING);
    const pinned = event.baseline && recording.weigh(event.baseline, EVERYTHING);
    const sums = new Float64Array(recording.objects.length);
    const sampled = new Set();
    recording.functions.forEach(({object}, index) => {
      sums[object] += weights.functionSelf[index];
      if (weights.functionTotal[index])
        sampled.add(object);
    });
    document.body.classList.toggle("flat", !event.hasStacks);
    byId("notes").replaceChildren(...event.notes.map(note => element("li", "", note)));
    this.update({
      event,
      weights,
      pinned,
      baselineName: "the baseline",
      isDifferential: Boolean(pinned),
      selection: EVERYTHING,
      hottestObjects: [...sampled].sort((a, b) => sums[b] - sums[a]),
    });
  }

  select(change) {
    const selection = {...this.state.selection, ...change};
    const {entries, points} = this.state.event;
    const weights = this.recording.weigh(selection.range ? points : entries, selection);
    this.update({selection, weights});
  }

  search(query) {
    let isMatch;
    try {
      isMatch = nameMatcher(query);
    } catch (error) {
      byId("matches").textContent = error.message;
      return;
    }
    const found = Uint8Array.from(this.recording.functions, ({name}) => isMatch(name));
    this.update({found: query ? found : null, marked: null});
  }

  update(change) {
    const state = (this.state = {...this.state, ...change});
    const baseline = state.isDifferential ? state.pinned : null;
    const view = {
      ...state,
      baseline,
      measure: baseline && state.usesBaselineWidths ? "baseline" : "weight",
      matches: state.marked === null
        ? state.found
        : Uint8Array.from(this.recording.functions, (_, index) => index === state.marked),
      palette: new Palette(this.recording, state.hottestObjects),
    };
    this.showControls(view);
    for (const panel of [this.timeline, this.table, this.flameGraph])
      panel.show(view);
  }

  showControls({event, weights, pinned, baseline, matches, isInverted, usesBaselineWidths}) {
    const amount = sum => formatAmount(sum, event);
    const exactWords = event.isSimulated ? "Simulated" : "Counted exactly";
    byId("summary").textContent =
      (event.isExact ? exactWords : formatCount(weights.samples, "sample")) +
      ` · ${amount(weights.sum)} in all` +
      (baseline ? ` · baseline ${amount(baseline.sum)}` : "");
    const matched = matches && this.recording.weighMatches(weights, matches);
    byId("matches").textContent =
      matches ? `${amount(matched)} (${formatShare(matched, weights.sum)}) matched` : "";
    byId("inverted").setAttribute("aria-pressed", isInverted);
    byId("differential").setAttribute("aria-pressed", Boolean(baseline));
    byId("differential").disabled = !pinned;
    byId("baseline-widths").setAttribute("aria-pressed", usesBaselineWidths);
    byId("baseline-widths").hidden = !baseline;
  }
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
}

setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
new Page(new Recording(JSON.parse(byId("data").textContent)));
