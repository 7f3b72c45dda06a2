// One function's cost by line, by caller and by callee. Each is a Map to {self, total, calls}.
/* global isInRange */
/* exported weighLines, weighNeighbours */

function costIn(costs, key) {
  if (!costs.has(key))
    costs.set(key, {self: 0, total: 0, calls: 0});
  return costs.get(key);
}

// A range has only self costs. An event with calls has its lines only for all threads together.
function weighLines(recording, event, {threads, range}, functionIndex) {
  const rows = range ? event.points : event.lines;
  const chosen = threads && !event.hasCalls && new Set(threads);
  const costs = new Map();
  rows.line.forEach((line, i) => {
    if (recording.lines.function[line] !== functionIndex || !isInRange(rows, i, range) ||
        (chosen && !chosen.has(rows.thread[i])))
      return;
    const cost = costIn(costs, line);
    cost.self += range ? rows.period[i] : rows.self[i];
    cost.total += range ? 0 : rows.total[i];
    cost.calls += range ? 0 : rows.calls[i];
  });
  return costs;
}

// A neighbour's total counts a sample once, however often the pair is on its stack.
function weighNeighbours(recording, weights, functionIndex, wantsCallers) {
  const {functionOf, parentOf, endOf, nodeCount} = recording;
  const costs = new Map();
  const countedUntil = new Map();
  const add = (caller, callee, total, calls) => {
    const cost = costIn(costs, wantsCallers ? caller : callee);
    cost.total += total;
    cost.calls += calls;
  };
  for (let node = 1; node < nodeCount; node++) {
    const callee = functionOf[node];
    const caller = functionOf[parentOf[node]];
    if ((wantsCallers ? callee : caller) !== functionIndex || !parentOf[node] ||
        callee === weights.mergedFunction || !(weights.total[node] || weights.calls[node]))
      continue;
    const neighbour = wantsCallers ? caller : callee;
    const isOutermost = node >= (countedUntil.get(neighbour) ?? 0);
    if (isOutermost)
      countedUntil.set(neighbour, endOf[node]);
    add(caller, callee, isOutermost ? weights.total[node] : 0, weights.calls[node] ?? 0);
  }
  for (const {caller, callee, total, calls} of weights.merged) {
    if ((wantsCallers ? callee : caller) === functionIndex && caller !== weights.mergedFunction)
      add(caller, callee, total, calls);
  }
  return costs;
}
