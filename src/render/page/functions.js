// The table of functions. A heading sorts it, and a row selects its function.
/* global byId, Table, amountColumn, shareColumn, changeColumn, callsColumn, otherEventColumns,
   nameColumn */
/* exported FunctionList */

function costColumns(title, amounts, {event, weights, baseline}) {
  const value = index => weights[amounts][index];
  const change = index => value(index) - baseline[amounts][index];
  return [
    amountColumn(title, event, value),
    baseline
      ? changeColumn(`${title} change`, event, change)
      : shareColumn(`${title} %`, weights.sum, value),
  ];
}

function functionColumns(view) {
  const {event, weights, baseline, recording, state} = view;
  const calls = index => weights.functionCalls[index];
  const callsChange = index => calls(index) - baseline.functionCalls[index];
  const valueIn = other => {
    const amounts = view.weightsOf(other)[state.totals ? "functionTotal" : "functionSelf"];
    return index => amounts[index];
  };
  return [
    ...costColumns("Self", "functionSelf", view),
    ...(view.hasTotals ? costColumns("Total", "functionTotal", view) : []),
    event.hasCalls && callsColumn(calls),
    event.hasCalls && baseline?.hasCalls && changeColumn("Calls change", {}, callsChange),
    nameColumn("Function", view),
    ...otherEventColumns(view, valueIn),
    {title: "Object", className: "object", value: index => recording.objectNameOf(index)},
  ].filter(Boolean);
}

class FunctionList {
  constructor(update) {
    this.update = update;
    this.table = new Table(byId("function-list"), "function");
  }

  show(view) {
    const {state: {selected, sort: order}, baseline} = view;
    const columns = functionColumns(view);
    const chosen = columns.find(({title}) => title === order.slice(1));
    const sort = chosen
      ? {column: chosen, isDescending: order[0] === "-"}
      : {column: columns[baseline ? 1 : 0], isDescending: true};
    const sortBy = column => {
      const isDescending =
        column === sort.column ? !sort.isDescending : column.className.includes("number");
      this.update({sort: (isDescending ? "-" : "+") + column.title});
    };
    const pick = index => this.update({selected: index === selected ? null : index});
    const rows = this.sortedFunctions(view, sort);
    this.table.show({columns, rows, sort, sortBy, pick, current: selected});
  }

  sortedFunctions(view, {column, isDescending}) {
    const {recording, weights, baseline, found, otherEvents} = view;
    const all = [weights, baseline, ...otherEvents.map(event => view.weightsOf(event))];
    const keyOf = column.sortKey ?? column.value;
    const direction = isDescending ? -1 : 1;
    return [...recording.functions.keys()]
      .filter(index => (!found || found[index]) && all.some(each => each?.functionTotal[index]))
      .map(index => ({index, key: keyOf(index)}))
      .sort((a, b) => direction * ((a.key > b.key) - (a.key < b.key)) ||
                      weights.functionTotal[b.index] - weights.functionTotal[a.index])
      .map(({index}) => index);
  }
}
