// The data that html.c wrote, and sums over it.
//
// All stacks share one call tree. Node 0 is its root, and the nodes are in depth-first order. An
// event's entries are its samples, summed by node and thread. Its points are the same samples in
// time, thinned if there were many.
/* exported Recording, isInRange */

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

// `key` tells them from the other samples of the page.
function decodeSamples(samples, key) {
  const {entries, points, lines, baseline} = samples;
  return {
    ...samples,
    key,
    entries: decodeRows(entries),
    points: decodeRows(points),
    lines: lines && decodeRows(lines),
    baseline: baseline && decodeSamples(baseline, `baseline ${key}`),
  };
}

function isInRange({slice}, i, range) {
  return !range || (slice[i] >= range[0] && slice[i] < range[1]);
}

// By name, the threads' indices in the order that the threads began.
function threadsByName(threads) {
  const byName = new Map(threads.map(({name}) => [name, []]));
  for (const index of [...threads.keys()].sort((a, b) => threads[a].tid - threads[b].tid))
    byName.get(threads[index].name).push(index);
  return byName;
}

class Recording {
  constructor({events, nodes, lines, chosenFunctions, ...plain}) {
    Object.assign(this, plain);
    this.events = events.map(decodeSamples);
    this.lines = decodeRows(lines);
    this.functionOf = decodeColumn(nodes.function, Uint32Array);
    this.parentOf = decodeColumn(nodes.parentDistance, Uint32Array);
    this.nodeCount = this.parentOf.length;
    this.linkNodes();
    const first = chosenFunctions.length && this.weigh(this.events[0], {});
    chosenFunctions.sort((a, b) => first.functionSelf[b] - first.functionSelf[a]);
    this.firstSelected = chosenFunctions[0] ?? null;
  }

  objectNameOf(functionIndex) {
    return this.objects[this.functions[functionIndex].object].name;
  }

  placeOf(line) {
    const number = this.lines.line[line];
    return {number, file: number ? this.files[this.lines.file[line]] : undefined};
  }

  // Threads are matched by name. If only some of one name are chosen, they are matched in order.
  baselineThreadsOf(chosen) {
    const [ours, theirs] = [this.threads, this.baselineThreads].map(threadsByName);
    const isChosen = new Set(chosen);
    // A program's threads take its name, which may differ between two builds.
    const [newNames, oldNames] = [[this.threads, theirs], [this.baselineThreads, ours]].map(
      ([threads, others]) => [...new Set(threads.filter(
        ({pid, tid, name}) => pid === tid && !others.has(name)).map(({name}) => name))]);
    if (newNames.length === 1 && oldNames.length === 1)
      theirs.set(newNames[0], theirs.get(oldNames[0]));
    return [...ours].flatMap(([name, namesakes]) => {
      const isWhole = namesakes.every(index => isChosen.has(index));
      return (theirs.get(name) ?? []).filter((_, i) => isWhole || isChosen.has(namesakes[i]));
    });
  }

  hottestObjects({functionSelf, functionTotal}) {
    const sums = new Map();
    this.functions.forEach(({object}, index) => {
      if (functionTotal[index])
        sums.set(object, (sums.get(object) ?? 0) + functionSelf[index]);
    });
    return [...sums.keys()].sort((a, b) => sums.get(b) - sums.get(a));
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

  // Sums the samples of a selection: {threads: indices or null, range: [first, end] slices or null}
  weigh({entries, points, hasStacks, hasCalls}, {threads, range}) {
    const rows = range ? points : entries;
    const isChosen = new Uint8Array(this.threads.length + (this.baselineThreads?.length ?? 0));
    threads?.forEach(index => (isChosen[index] = 1));
    const self = new Float64Array(this.nodeCount);
    const calls = new Float64Array(rows.calls ? this.nodeCount : 0);
    const functionCalls = new Float64Array(this.functions.length);
    let samples = 0;
    for (let i = 0; i < rows.node.length; i++) {
      if (isInRange(rows, i, range) && (!threads || isChosen[rows.thread[i]])) {
        self[rows.node[i]] += rows.period[i];
        samples += rows.samples[i];
        if (rows.calls) {
          calls[rows.node[i]] += rows.calls[i];
          functionCalls[this.functionOf[rows.node[i]]] += rows.calls[i];
        }
      }
    }
    const weights = {...this.sumUp(self, samples), calls, functionCalls, hasStacks, hasCalls};
    weights.merged = [];
    if (rows.merged)
      this.giveBackMerged(weights, rows.merged, thread => !threads || isChosen[thread]);
    return weights;
  }

  // The graph shows merged paths as one frame, but the functions on them keep their own figures.
  giveBackMerged(weights, merged, isChosen) {
    const {functionSelf, functionTotal, functionCalls} = weights;
    weights.mergedFunction = merged.from;
    merged.function.forEach((index, i) => {
      if (!isChosen(merged.thread[i]))
        return;
      weights.merged.push(
        {caller: merged.caller[i], callee: index, total: merged.total[i], calls: merged.calls[i]});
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

  // The weight of the stacks that have any of the matching functions. Merged paths have no
  // stacks, so with matches on those it is only known to be as much as any one function's total.
  weighMatches({total, functionTotal, merged}, matches) {
    const {functionOf, endOf, nodeCount} = this;
    let sum = 0;
    for (let node = 1; node < nodeCount;) {
      const isMatch = matches[functionOf[node]];
      sum += isMatch ? total[node] : 0;
      node = isMatch ? endOf[node] : node + 1;
    }
    const matched = functionTotal.filter((weight, index) => weight && matches[index]);
    return {
      amount: matched.reduce((most, weight) => Math.max(most, weight), sum),
      isLowerBound: matched.length > 1 && merged.some(({callee}) => matches[callee]),
    };
  }
}
