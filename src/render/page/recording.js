// The data that html.c wrote, and sums over it.
//
// All stacks share one call tree. Node 0 is its root, and the nodes are in depth-first order. An
// event's entries are its samples, summed by node and thread. Its points are the same samples in
// time, thinned if there were many.
/* exported Recording */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_BASE = 32;

// A number is a run of digits, least significant first. All but its last have DIGIT_BASE added.
function decodeColumn({count, digits}, ArrayType) {
  const valueOf = new Uint8Array(128);
  [...DIGITS].forEach((digit, value) => (valueOf[digit.charCodeAt(0)] = value));
  const column = new ArrayType(count);
  for (let i = 0, at = 0; i < count; i++) {
    let number = 0;
    for (let scale = 1, value = DIGIT_BASE; value >= DIGIT_BASE; scale *= DIGIT_BASE) {
      value = valueOf[digits.charCodeAt(at++)];
      number += (value & (DIGIT_BASE - 1)) * scale;
    }
    column[i] = number;
  }
  return column;
}

function decodeRows({merged, from, ...columns}) {
  const isAmount = name => ["samples", "period", "calls", "self", "total"].includes(name);
  const decoded = Object.entries(columns).map(
    ([name, column]) => [name, decodeColumn(column, isAmount(name) ? Float64Array : Uint32Array)]);
  return {...Object.fromEntries(decoded), from, merged: merged && decodeRows(merged)};
}

class Recording {
  constructor(data) {
    this.title = data.title;
    this.objects = data.objects;
    this.functions = data.functions;
    this.threads = data.threads;
    this.sliceCount = data.sliceCount;
    this.sliceTime = data.sliceTime;
    this.events = data.events.map(event => ({
      ...event,
      entries: decodeRows(event.entries),
      points: decodeRows(event.points),
      baseline: event.baseline && decodeRows(event.baseline),
    }));
    this.functionOf = decodeColumn(data.nodes.function, Uint32Array);
    this.parentOf = decodeColumn(data.nodes.parentDistance, Uint32Array);
    this.nodeCount = this.parentOf.length;
    this.linkNodes();
  }

  // A node's descendants are those after it and before its end.
  linkNodes() {
    const {parentOf, nodeCount} = this;
    const endOf = (this.endOf = new Uint32Array(nodeCount));
    for (let node = nodeCount - 1; node > 0; node--) {
      const parent = (parentOf[node] = node - parentOf[node]);
      endOf[node] = endOf[node] || node + 1;
      endOf[parent] = endOf[parent] || endOf[node];
    }
  }

  // Sums the rows of a selection: {threads: a Set or null, range: [first, end] slices or null}.
  // A range needs points.
  weigh(rows, {threads, range}) {
    const isChosen = Uint8Array.from(this.threads, (_, index) => threads && threads.has(index));
    const self = new Float64Array(this.nodeCount);
    const calls = new Float64Array(rows.calls ? this.nodeCount : 0);
    const functionCalls = new Float64Array(this.functions.length);
    let samples = 0;
    for (let i = 0; i < rows.node.length; i++) {
      const isInRange = !range || (rows.slice[i] >= range[0] && rows.slice[i] < range[1]);
      if (isInRange && (!threads || isChosen[rows.thread[i]])) {
        self[rows.node[i]] += rows.period[i];
        samples += rows.samples[i];
        if (rows.calls) {
          calls[rows.node[i]] += rows.calls[i];
          functionCalls[this.functionOf[rows.node[i]]] += rows.calls[i];
        }
      }
    }
    const weights = {...this.sumUp(self, samples), calls, functionCalls};
    if (rows.merged)
      this.giveBackMerged(weights, rows.merged, thread => !threads || isChosen[thread]);
    return weights;
  }

  // The graph shows merged paths as one frame, but the functions on them keep their own figures.
  giveBackMerged({functionSelf, functionTotal, functionCalls}, merged, isChosen) {
    merged.function.forEach((index, i) => {
      if (!isChosen(merged.thread[i]))
        return;
      functionSelf[index] += merged.self[i];
      functionTotal[index] += merged.total[i];
      functionCalls[index] += merged.calls[i];
      functionSelf[merged.from] -= merged.self[i];
      functionTotal[merged.from] -= merged.self[i];
    });
  }

  sumUp(self, samples) {
    const total = self.slice();
    const {parentOf} = this;
    for (let node = this.nodeCount - 1; node > 0; node--)
      total[parentOf[node]] += total[node];
    return {samples, sum: total[0], self, total, ...this.sumByFunction(self, total)};
  }

  // A function's total counts a sample once, however often the function is on its stack.
  sumByFunction(self, total) {
    const {functionOf, endOf, nodeCount} = this;
    const functionSelf = new Float64Array(this.functions.length);
    const functionTotal = new Float64Array(this.functions.length);
    const countedUntil = new Uint32Array(this.functions.length);
    for (let node = 1; node < nodeCount; node = total[node] ? node + 1 : endOf[node]) {
      const index = functionOf[node];
      functionSelf[index] += self[node];
      if (node >= countedUntil[index]) {
        functionTotal[index] += total[node];
        countedUntil[index] = endOf[node];
      }
    }
    return {functionSelf, functionTotal};
  }

  // The weight of the stacks that have any of the matching functions.
  weighMatches({total}, matches) {
    const {functionOf, endOf, nodeCount} = this;
    let sum = 0;
    for (let node = 1; node < nodeCount;) {
      const isMatch = matches[functionOf[node]];
      sum += isMatch ? total[node] : 0;
      node = isMatch ? endOf[node] : node + 1;
    }
    return sum;
  }
}
