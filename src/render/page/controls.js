// The menus, buttons and search box, and the lines of text that sum up the view.
/* global byId, element, formatAmount, formatCount, formatShare, describeSelection */
/* exported Controls */

// By the ID of each button, the part of the state that it switches.
const SWITCHES = {
  "inverted": "inverted",
  "baseline-widths": "baselineWidths",
  "full-names": "fullNames",
  "totals": "totals",
};
const ENLARGEABLE = ["flame", "tables"];

// `choices` has pairs of a value and its label.
function fillMenu(id, choices, chosen) {
  const menu = byId(id);
  const signature = JSON.stringify(choices);
  if (menu.dataset.choices !== signature)
    menu.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  menu.dataset.choices = signature;
  menu.value = chosen;
}

function matchesText(view) {
  const {recording, event, weights, baseline, found, searchError} = view;
  const textOf = side => {
    const {amount, isLowerBound} = view.isFlatComparison()
      ? {amount: side.functionSelf.reduce((sum, self, index) => sum + self * found[index], 0)}
      : recording.weighMatches(side, found);
    return `${isLowerBound ? "at least " : ""}${formatAmount(amount, event)} ` +
           `(${formatShare(amount, side.sum)})`;
  };
  if (!found)
    return searchError;
  return `${textOf(weights)} matched${baseline ? ` · baseline ${textOf(baseline)}` : ""}`;
}

function summaryText({event, weights, baseline}) {
  const exactWords = event.isSimulated ? "Simulated" : "Counted exactly";
  return (event.isExact ? exactWords : formatCount(weights.samples, "sample")) +
    ` · ${formatAmount(weights.sum, event)} in all` +
    (baseline ? ` · baseline ${formatAmount(baseline.sum, event)}` : "");
}

class Controls {
  constructor(recording, update) {
    byId("title").textContent = byId("title").title = recording.title;
    document.title = `${recording.title} · Tallyho`;
    byId("full-names").hidden = !recording.functions.some(({shortName}) => shortName);
    for (const [id, part] of Object.entries(SWITCHES)) {
      byId(id).onclick = () =>
        update({[part]: !this.state[part], ...(part === "inverted" && {zoom: []})});
    }
    for (const panel of ENLARGEABLE) {
      byId(`enlarge-${panel}`).onclick = () =>
        update({enlarged: this.state.enlarged === panel ? "" : panel});
    }
    for (const part of ["event", "baseline", "colour"])
      byId(part).onchange = ({target}) => update({[part]: target.value});
    byId("search").oninput = ({target}) => update({search: target.value}, "typing");
  }

  show(view) {
    const {state, event, baseline} = view;
    this.state = state;
    document.body.classList.toggle("flat", !view.hasTotals);
    document.body.classList.toggle("has-details", state.selected !== null);
    document.body.dataset.enlarged = state.enlarged;
    for (const panel of ENLARGEABLE)
      byId(`enlarge-${panel}`).setAttribute("aria-pressed", state.enlarged === panel);
    for (const [id, part] of Object.entries(SWITCHES))
      byId(id).setAttribute("aria-pressed", state[part]);
    byId("baseline-widths").hidden = !baseline;
    byId("inverted").disabled = !view.hasTotals;
    byId("totals").hidden = !view.otherEvents.some(({hasStacks}) => hasStacks);
    if (byId("search").value !== state.search)
      byId("search").value = state.search;
    byId("search").setAttribute("aria-invalid", Boolean(view.searchError));
    byId("matches").textContent = matchesText(view);
    byId("summary").textContent = summaryText(view);
    byId("columns").textContent = view.otherEvents.length
      ? `The first columns are of ${event.name}. Other events show their ` +
        `${state.totals ? "totals" : "self costs"}.`
      : "Click a function for its lines, callers and callees.";
    const notes = [...event.notes, view.baselineNote].filter(Boolean);
    byId("notes").replaceChildren(...notes.map(note => element("li", "", note)));
    this.showMenus(view);
  }

  showMenus({recording, state, baseline, pinned, ratios, ratio}) {
    fillMenu("event", recording.events.map(({name}) => [name, name]), state.event);
    const hasPinned = state.baseline === "pinned" || pinned.threads || pinned.range;
    const baselines = [
      ["none", "No baseline"],
      recording.baselineName && ["recording", `Baseline: ${recording.baselineName}`],
      hasPinned && ["pinned", `Baseline: ${describeSelection(recording, pinned)}`],
    ].filter(Boolean);
    fillMenu("baseline", baselines, state.baseline);
    byId("baseline").hidden = baselines.length === 1;
    const colours = ratios.map(({name}) => [name, `Colour by ${name}`]);
    fillMenu("colour", [["", `Colour by ${baseline ? "change" : "object"}`], ...colours],
             ratio?.name ?? "");
    byId("colour").hidden = !ratios.length;
  }
}
