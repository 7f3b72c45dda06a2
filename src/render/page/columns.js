// The columns that the tables share. Each `value` takes a row and gives a number.
/* global element, partStarts, formatAmount, formatShare, formatChange */
/* exported amountColumn, shareColumn, changeColumn, callsColumn, otherEventColumns, nameColumn */

function amountColumn(title, event, value) {
  return {title, className: "number", value, text: amount => formatAmount(amount, event)};
}

function shareColumn(title, whole, value) {
  return {
    title,
    className: "number share",
    value,
    text: amount => formatShare(amount, whole),
    decorate: (cell, amount) => cell.style.setProperty("--share", `${100 * amount / whole || 0}%`),
  };
}

// It sorts by the size of the change, whichever its direction.
function changeColumn(title, event, value) {
  return {
    title,
    className: "number",
    value,
    sortKey: row => Math.abs(value(row)),
    text: change => formatChange(change, event),
    decorate: (cell, change) => change && cell.classList.add(change > 0 ? "more" : "less"),
  };
}

function callsColumn(value) {
  return amountColumn("Calls", {isTime: false}, value);
}

// The ratio, and the events that the graph doesn't show. `valueIn(event)` gives a column's `value`.
function otherEventColumns({ratioColumns, otherEvents}, valueIn) {
  const ratios = ratioColumns.map(ratio => {
    const [top, bottom] = [ratio.above, ratio.below].map(valueIn);
    const value = row => ratio.of(top(row), bottom(row));
    return {
      title: ratio.name,
      className: "number",
      value,
      sortKey: row => (Number.isNaN(value(row)) ? -1 : value(row)),
      text: number => ratio.format(number),
    };
  });
  return [...ratios, ...otherEvents.map(event => amountColumn(event.name, event, valueIn(event)))];
}

// Its rows are the indices of functions. Where a name is too long, its qualifiers are cut, or the
// OBJECT of stripped code's OBJECT+0xADDRESS.
function nameColumn(title, view) {
  const hint = index => view.recording.functions[index].name;
  const text = name => {
    const last = partStarts(name).pop() ?? 0;
    const cut = Math.max(last - "::".length, name.lastIndexOf("+0x"), 0);
    return element("div", "parts", element("span", "", name.slice(0, cut)),
                   element("span", "", name.slice(cut)));
  };
  return {title, className: "name", value: index => view.nameOf(index), text, hint};
}
