// A table that shows its rows a hundred at a time.
//
// A column is {title, className, value(row)}, and may have text(value), hint(row) and
// decorate(cell, value).
/* global element, formatCount */
/* exported Table */

const ROWS_AT_A_TIME = 100;

function newCell({className, value, text = String, hint, decorate}, row) {
  const cell = element("td", className, text(value(row)));
  if (hint)
    cell.title = hint(row);
  decorate?.(cell, value(row));
  return cell;
}

class Table {
  // `name` gives the IDs NAME-headings and NAME-rows.
  constructor(container, name) {
    this.headings = element("tr", "");
    this.body = element("tbody", "");
    this.headings.id = `${name}-headings`;
    this.body.id = `${name}-rows`;
    this.more = element("button", "more-rows");
    this.rowLimit = ROWS_AT_A_TIME;
    this.more.onclick = () => {
      this.rowLimit *= 2;
      this.show(this.content);
    };
    container.append(element("table", "", element("thead", "", this.headings), this.body),
                     this.more);
  }

  // `content` is {columns, rows}, and may have pick(row), the `current` row, sortBy(column), the
  // `sort` {column, isDescending}, and `leastRows` to show.
  show(content) {
    const {columns, rows, leastRows = 0} = (this.content = content);
    this.refill(this.headings, columns.map(column => this.newHeading(column)));
    const shown = rows.slice(0, Math.max(this.rowLimit, leastRows));
    this.refill(this.body, shown.map(row => this.newRow(row)));
    this.more.hidden = shown.length === rows.length;
    this.more.textContent = `Show more of the ${formatCount(rows.length, "row")}`;
  }

  // Keeps the focus at its position.
  refill(parent, children) {
    const focused = [...parent.children].findIndex(each => each.contains(document.activeElement));
    parent.replaceChildren(...children);
    (children[focused]?.querySelector("button") ?? children[focused])?.focus({preventScroll: true});
  }

  newHeading(column) {
    const {sort, sortBy} = this.content;
    const heading = element("th", column.className,
                            element(sortBy ? "button" : "span", "", column.title));
    heading.onclick = () => sortBy?.(column);
    if (column === sort?.column)
      heading.setAttribute("aria-sort", sort.isDescending ? "descending" : "ascending");
    return heading;
  }

  newRow(row) {
    const {columns, pick, current} = this.content;
    const made = element("tr", "", ...columns.map(column => newCell(column, row)));
    if (!pick)
      return made;
    made.tabIndex = 0;
    made.setAttribute("aria-current", row === current);
    made.onclick = () => pick(row);
    made.onkeydown = key => {
      const neighbours = {ArrowUp: made.previousSibling, ArrowDown: made.nextSibling};
      if (key.key === "Enter")
        pick(row);
      if (key.key in neighbours) {
        key.preventDefault();
        neighbours[key.key]?.focus();
      }
    };
    return made;
  }
}
