// The two trees that the flame graph draws. A frame's children are worked out only when it is wide
// enough to show them, so drawing costs what is on screen and not what is in the recording.
/* exported CalleeFrame, CallerFrame, markedFrames */

// `source` is {recording, weights, baseline, series, isFlat}. The baseline may be null. `series`
// has all the weights that the frames will be asked to sum.
class Frame {
  constructor(source, parent, functionIndex) {
    this.source = source;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.functionIndex = functionIndex;
    this.weight = 0;
    this.baseline = 0;
    this.knownChildren = null;
  }

  // Those with a width, widest first. `measure` is "weight" or "baseline".
  children(measure) {
    this.knownChildren = this.knownChildren || this.findChildren();
    return this.knownChildren
      .filter(child => child[measure] > 0)
      .sort((a, b) => b[measure] - a[measure] || a.functionIndex - b.functionIndex);
  }

  // The frames from the root to this one.
  path() {
    const frames = [];
    for (let frame = this; frame; frame = frame.parent)
      frames.push(frame);
    return frames.reverse();
  }

  // Follows a list of functions as far as it has frames.
  descend(functions, measure) {
    let frame = this;
    for (const index of functions) {
      const child = frame.children(measure).find(each => each.functionIndex === index);
      if (!child)
        break;
      frame = child;
    }
    return frame;
  }
}

// From the root of the stacks towards the running function.
class CalleeFrame extends Frame {
  constructor(source, parent = null, node = 0) {
    super(source, parent, source.recording.functionOf[node]);
    this.node = node;
    this.weight = source.weights.total[node];
    this.baseline = source.baseline ? source.baseline.total[node] : 0;
    this.self = source.weights.self[node];
    this.calls = source.weights.calls[node];
  }

  sum(weights) {
    return weights.total[this.node];
  }

  // A test for whether a frame has one of the marked functions in it or below it.
  leadsTo(marked, weights) {
    const {functionOf, parentOf, nodeCount} = this.source.recording;
    const holds = new Uint8Array(nodeCount);
    for (let node = nodeCount - 1; node > 0; node--) {
      holds[node] |= weights.total[node] > 0 && marked[functionOf[node]];
      holds[parentOf[node]] |= holds[node];
    }
    return frame => holds[frame.node];
  }

  findChildren() {
    const {endOf} = this.source.recording;
    const children = [];
    for (let node = this.node + 1; node < endOf[this.node]; node = endOf[node])
      children.push(new CalleeFrame(this.source, this, node));
    return children;
  }
}

// From the running function towards its callers.
class CallerFrame extends Frame {
  constructor(source, parent = null, functionIndex = 0) {
    super(source, parent, functionIndex);
    this.isInverted = true;
    this.stacks = []; // pairs: a stack's leaf, and its next node to visit or 0
    const selves = source.series.map(({self}) => self);
    for (let leaf = 0; !parent && leaf < source.recording.nodeCount; leaf++) {
      let isUsed = false;
      for (let i = 0; i < selves.length; i++)
        isUsed = isUsed || selves[i][leaf] > 0;
      if (isUsed)
        this.addStack(leaf, leaf);
    }
  }

  addStack(leaf, next) {
    const {weights, baseline} = this.source;
    this.weight += weights.self[leaf];
    this.baseline += baseline ? baseline.self[leaf] : 0;
    this.stacks.push(leaf, next);
  }

  sum({self}) {
    let sum = 0;
    for (let i = 0; i < this.stacks.length; i += 2)
      sum += self[this.stacks[i]];
    return sum;
  }

  leadsTo(marked, {self}) {
    const {recording: {functionOf, parentOf, nodeCount}, isFlat} = this.source;
    const holds = new Uint8Array(nodeCount);
    for (let node = 1; node < nodeCount && !isFlat; node++)
      holds[node] = holds[parentOf[node]] | marked[functionOf[node]];
    return ({functionIndex, stacks}) => marked[functionIndex] ||
      stacks.some((next, i) => i % 2 && holds[next] && self[stacks[i - 1]]);
  }

  findChildren() {
    const {recording: {functionOf, parentOf}, isFlat} = this.source;
    const children = new Map();
    for (let i = 0; i < this.stacks.length; i += 2) {
      const node = this.stacks[i + 1];
      if (!node)
        continue;
      let child = children.get(functionOf[node]);
      if (!child) {
        child = new CallerFrame(this.source, this, functionOf[node]);
        children.set(functionOf[node], child);
      }
      child.addStack(this.stacks[i], isFlat ? 0 : parentOf[node]);
    }
    return [...children.values()];
  }
}

// Keeps the frames in order of width. A new one goes after its equals.
function insertFrame(frames, frame, measure) {
  let [low, high] = [0, frames.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle][measure] > frame[measure])
      high = middle;
    else
      low = middle + 1;
  }
  frames.splice(low, 0, frame);
}

// Yields the outermost frames of the marked functions, widest first.
function* markedFrames(root, measure, marked, leadsToMark) {
  for (const waiting = [root]; waiting.length;) {
    const frame = waiting.pop();
    if (frame.parent && marked[frame.functionIndex]) {
      yield frame;
    } else {
      for (const child of frame.children(measure).filter(leadsToMark).reverse())
        insertFrame(waiting, child, measure);
    }
  }
}
