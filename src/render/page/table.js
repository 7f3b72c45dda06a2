// The table of functions. A heading sorts it, and a row marks its function in the flame graph.
/* global byId, element, formatAmount, formatShare, formatChange, formatCount */
/* exported FunctionTable */

const ROWS_AT_A_TIME = 100;

// A column has a title, a class, value(function's index) and fill(cell, value).
function textColumn(title, className, value) {
  return {title, className, value, fill: (cell, text) => (cell.textContent = cell.title = text)};
}

function amountColumns(title, amounts, {event, weights, baseline}) {
  const value = index => weights[amounts][index];
  const fillAmount = (cell, amount) => cell.append(formatAmount(amount, event));
  const fillShare = (cell, amount) => {
    cell.append(formatShare(amount, weights.sum));
    cell.style.setProperty("--share", `${100 * amount / weights.sum}%`);
  };
  const fillChange = (cell, change) => {
    cell.append(formatChange(change, event));
    cell.classList.toggle("more", change > 0);
    cell.classList.toggle("less", change < 0);
  };
  const change = index => value(index) - baseline[amounts][index];
  return [
    {title, className: "number", value, fill: fillAmount},
    baseline
      ? {title: `${title} change`, className: "number", value: change, fill: fillChange}
      : {title: `${title} %`, className: "number share", value, fill: fillShare},
  ];
}

function callsColumn({weights}) {
  const fill = (cell, calls) => cell.append(calls.toLocaleString("en-US"));
  return {title: "Calls", className: "number", value: index => weights.functionCalls[index], fill};
}

class FunctionTable {
  // `mark` is called with a function's index, or with null.
  constructor(recording, mark) {
    this.recording = recording;
    this.mark = mark;
    this.sortColumn = 0;
    this.isDescending = true;
    this.rowLimit = ROWS_AT_A_TIME;
    byId("more").onclick = () => {
      this.rowLimit *= 2;
      this.fill();
    };
  }

  show(view) {
    const {functions, objects} = this.recording;
    this.view = view;
    this.columns = [
      ...amountColumns("Self", "functionSelf", view),
      ...(view.event.hasStacks ? amountColumns("Total", "functionTotal", view) : []),
      ...(view.event.hasCalls ? [callsColumn(view)] : []),
      textColumn("Function", "name", index => functions[index].name),
      textColumn("Object", "object", index => objects[functions[index].object].name),
    ];
    if (byId("headings").children.length !== this.columns.length) {
      byId("headings").replaceChildren(...this.columns.map((_, place) => this.newHeading(place)));
      this.sortColumn = 0;
      this.isDescending = true;
    }
    this.fill();
  }

  newHeading(position) {
    const heading = element("th", this.columns[position].className, element("button", ""));
    heading.onclick = () => {
      const isNumber = heading.classList.contains("number");
      this.isDescending = position === this.sortColumn ? !this.isDescending : isNumber;
      this.sortColumn = position;
      this.fill();
    };
    return heading;
  }

  sortedFunctions() {
    const {weights, baseline, found} = this.view;
    const {value} = this.columns[this.sortColumn];
    const direction = this.isDescending ? -1 : 1;
    return [...this.recording.functions.keys()]
      .filter(index => weights.functionTotal[index] || (baseline && baseline.functionTotal[index]))
      .filter(index => !found || found[index])
      .map(index => ({index, key: value(index)}))
      .sort((a, b) => direction * ((a.key > b.key) - (a.key < b.key)))
      .map(({index}) => index);
  }

  fill() {
    [...byId("headings").children].forEach((heading, position) => {
      heading.firstChild.textContent = this.columns[position].title;
      heading.removeAttribute("aria-sort");
      if (position === this.sortColumn)
        heading.setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    });
    const indices = this.sortedFunctions();
    const rows = indices.slice(0, this.rowLimit).map(index => this.newRow(index));
    const focused = [...byId("rows").children].indexOf(document.activeElement);
    byId("rows").replaceChildren(...rows);
    if (rows[focused])
      rows[focused].focus();
    byId("more").hidden = rows.length === indices.length;
    byId("more").textContent = `Show more of the ${formatCount(indices.length, "function")}`;
  }

  newRow(index) {
    const row = element("tr", "", ...this.columns.map(({className, value, fill}) => {
      const cell = element("td", className);
      fill(cell, value(index));
      return cell;
    }));
    const isMarked = index === this.view.marked;
    row.tabIndex = 0;
    row.setAttribute("aria-current", isMarked);
    row.onclick = () => this.mark(isMarked ? null : index);
    row.onkeydown = key => key.key === "Enter" && row.click();
    return row;
  }
}
