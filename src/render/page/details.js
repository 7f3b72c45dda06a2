// The selected function's lines, callers and callees.
/* global byId, element, Table, amountColumn, shareColumn, changeColumn, callsColumn,
   otherEventColumns, nameColumn, weighLines, weighNeighbours, formatAmount, formatShare,
   formatCount */
/* exported Details */

const LINES_AROUND = 3;
const MOST_SOURCE_ROWS = 2000;

// A row is {file, number, line}. `file` is undefined for the cost at no line, and `line` for a row
// that is only there for its text.
function withContext(rows) {
  const byFile = new Map(rows.map(({file}) => [file, new Map()]));
  for (const {file, number} of rows) {
    for (let near = number - LINES_AROUND; near <= number + LINES_AROUND; near++) {
      if (file?.text?.[near] !== undefined)
        byFile.get(file).set(near, {file, number: near});
    }
  }
  rows.forEach(row => byFile.get(row.file).set(row.number, row));
  return [...byFile.values()].flatMap(ofFile => [...ofFile.values()]
    .sort((a, b) => a.number - b.number)
    .map(row => ({...row, startsRun: !ofFile.has(row.number - 1)})));
}

function placeColumns(hasText) {
  const textOf = ({file, number}) => file?.text?.[number] ?? "";
  const place = ({file, number, startsRun}) =>
    (hasText && !startsRun ? number : `${file.path.replace(/.*\//, "")}:${number}`);
  return [
    {
      title: "Line",
      className: hasText ? "place" : "name",
      value: row => row,
      text: row => (row.file ? String(place(row)) : "(no line)"),
      hint: ({file}) => file?.path ?? "",
      decorate: (cell, {startsRun}) => startsRun && cell.classList.add("starts-run"),
    },
    ...(hasText
      ? [{title: "Source", className: "source", value: textOf, hint: textOf}]
      : []),
  ];
}

// Most lines cost nothing, and read better without the zeros.
function withoutZeros(column) {
  return {...column, text: value => (value ? column.text(value) : "")};
}

class Details {
  constructor(update) {
    this.update = update;
    this.tables = Object.fromEntries(
      ["lines", "callers", "callees"].map(name => [name, new Table(byId(name), name)]));
    this.shown = null;
    byId("close-details").onclick = () => update({selected: null});
  }

  show(view) {
    const {selected} = view.state;
    const isNew = selected !== this.shown;
    this.shown = selected;
    byId("details").hidden = selected === null;
    if (selected === null)
      return;
    this.showHeading(view);
    const hottest = this.showLines(view);
    this.showNeighbours(view, "callers");
    this.showNeighbours(view, "callees");
    if (isNew) {
      const row = this.tables.lines.body.children[hottest];
      byId("lines").scrollTop = row ? row.offsetTop - byId("lines").clientHeight / 2 : 0;
    }
  }

  showHeading(view) {
    const {recording, event, weights, state: {selected}} = view;
    const cost = amounts => `${formatAmount(amounts[selected], event)} ` +
                            `(${formatShare(amounts[selected], weights.sum)})`;
    byId("details-name").textContent = view.nameOf(selected);
    byId("details-name").title = recording.functions[selected].name;
    byId("details-cost").textContent = [
      recording.objectNameOf(selected),
      `Self ${cost(weights.functionSelf)}`,
      event.hasStacks && `Total ${cost(weights.functionTotal)}`,
      event.hasCalls && formatCount(weights.functionCalls[selected], "call"),
    ].filter(Boolean).join(" · ");
  }

  // Returns the position of the hottest row.
  showLines(view) {
    const {recording, event, weights, selection, state: {selected, totals}} = view;
    const costsIn = each => view.remember(["lines", each.key, selection, selected],
                                          () => weighLines(recording, each, selection, selected));
    const valueIn = (each, part) => {
      const costs = costsIn(each);
      return ({line}) => costs.get(line)?.[part] ?? 0;
    };
    const hasTotals = event.hasStacks && !selection.range;
    const [self, total] = ["self", "total"].map(part => valueIn(event, part));
    const lines = new Set([event, ...view.otherEvents].flatMap(each => [...costsIn(each).keys()]));
    const hot = [...lines].map(line => ({line, ...recording.placeOf(line)}))
      .sort((a, b) => total(b) - total(a) || self(b) - self(a) || a.number - b.number);
    const hasText = hot.some(({file, number}) => file?.text?.[number] !== undefined);
    const rows = hasText ? withContext(hot) : hot;
    const whole = event.hasCalls ? view.weightsOf(event, {threads: null, range: null}) : weights;
    const others = otherEventColumns(view, each =>
      valueIn(each, totals && hasTotals ? "total" : "self"));
    const columns = [
      ...[
        amountColumn("Self", event, self),
        shareColumn("Self %", whole.sum, self),
        hasTotals && amountColumn("Total", event, total),
        hasTotals && shareColumn("Total %", whole.sum, total),
        event.hasCalls && callsColumn(valueIn(event, "calls")),
      ].filter(Boolean).map(withoutZeros),
      ...placeColumns(hasText),
      ...others.map(withoutZeros),
    ];
    this.tables.lines.show({columns, rows, leastRows: hasText ? MOST_SOURCE_ROWS : 0});
    this.showLineNotes(view, hot);
    return rows.findIndex(({line}) => line === hot[0].line);
  }

  showLineNotes({recording, event, selection}, rows) {
    const files = new Set(rows.map(({file}) => file).filter(Boolean));
    const notes = [
      !rows.length && "No samples of this selection are at any of its lines.",
      rows.length && !files.size && "There is no debug information for its lines.",
      files.size && !recording.holdsSource && "Write the page with --source to see the text.",
      event.hasCalls && selection.threads && "These lines are those of all threads together.",
      ...[...files].map(({warning}) => warning),
    ];
    byId("line-notes").replaceChildren(
      ...notes.filter(Boolean).map(note => element("li", "", note)));
  }

  showNeighbours(view, name) {
    const {recording, event, weights, state: {selected}} = view;
    const baseline = view.hasTotals && view.baseline;
    const costsIn = each => view.remember(
      [name, each.key, selected],
      () => weighNeighbours(recording, each, selected, name === "callers"));
    const valueIn = (each, part = "total") => {
      const costs = costsIn(each);
      return index => costs.get(index)?.[part] ?? 0;
    };
    const total = valueIn(weights);
    const before = baseline && valueIn(baseline);
    const all = [weights, baseline, ...view.otherEvents.map(each => view.weightsOf(each))];
    const rows = [...new Set(all.filter(Boolean).flatMap(each => [...costsIn(each).keys()]))]
      .sort((a, b) => total(b) - total(a));
    const columns = [
      amountColumn("Total", event, total),
      baseline
        ? changeColumn("Change", event, index => total(index) - before(index))
        : shareColumn("Total %", weights.sum, total),
      event.hasCalls && callsColumn(valueIn(weights, "calls")),
      nameColumn(name === "callers" ? "Caller" : "Callee", view),
      ...otherEventColumns(view, each => valueIn(view.weightsOf(each))),
    ].filter(Boolean);
    byId(name).hidden = !rows.length;
    this.tables[name].show({columns, rows, pick: index => this.update({selected: index})});
  }
}
