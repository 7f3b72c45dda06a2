// Numbers as people read them.
/* exported formatCount, formatTime, formatAmount, formatShare, formatChange */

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

function formatChange(change, event) {
  return change ? (change > 0 ? "+" : "−") + formatAmount(Math.abs(change), event) : "0";
}
