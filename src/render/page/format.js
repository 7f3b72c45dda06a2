// Numbers and names as people read them.
/* exported formatCount, formatTime, formatAmount, formatShare, formatChange, formatRatio,
   partStarts */

const GROUPED = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});
const THREE_DIGITS = new Intl.NumberFormat("en-US", {maximumSignificantDigits: 3});
const FINE = new Intl.NumberFormat("en-US", {maximumFractionDigits: 3});
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

function formatCount(count, noun) {
  return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function formatTime(nanoseconds, digits = FINE) {
  const [size, unit] = TIME_UNITS.find(([least]) => nanoseconds >= least) || TIME_UNITS[0];
  return `${digits.format(nanoseconds / size)} ${unit}`;
}

// A sum of periods, in the event's unit.
function formatAmount(amount, event) {
  return event.isTime ? formatTime(amount, THREE_DIGITS) : GROUPED.format(amount);
}

function formatShare(part, whole) {
  const percent = part ? 100 * part / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

function formatRatio(ratio) {
  return ratio > 0 && ratio < 0.001 ? ratio.toExponential(1) : THREE_DIGITS.format(ratio);
}

function formatChange(change, event) {
  return change ? (change > 0 ? "+" : "−") + formatAmount(Math.abs(change), event) : "0";
}

// Where the parts of a C++ or Rust name begin, after the first. A closure stays with its function.
// An operator's signs are not brackets, and the type that it converts to belongs to its name.
function partStarts(name) {
  const starts = [];
  let depth = 0;
  const signs = /\boperator(?:<=>|<<?|>>?| [\w: ]+)|::(?![{<])|->|[<(>)]/g;
  for (const {0: sign, index} of name.matchAll(signs)) {
    depth += "<(".includes(sign) - ">)".includes(sign);
    if (sign === "::" && !depth)
      starts.push(index + sign.length);
  }
  return starts;
}
