// The two trees that the flame graph draws. A frame's children are worked out only when it is wide
// enough to show them, so drawing costs what is on screen and not what is in the recording.
/* exported CalleeFrame, CallerFrame */

// `source` is {recording, weights, baseline}; the baseline may be null.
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
    this.stacks = []; // pairs: a stack's leaf, and its next node to visit
    if (!parent) {
      for (let leaf = 0; leaf < source.recording.nodeCount; leaf++) {
        if (source.weights.self[leaf] || (source.baseline && source.baseline.self[leaf]))
          this.addStack(leaf, leaf);
      }
    }
  }

  addStack(leaf, next) {
    const {weights, baseline} = this.source;
    this.weight += weights.self[leaf];
    this.baseline += baseline ? baseline.self[leaf] : 0;
    if (next)
      this.stacks.push(leaf, next);
  }

  findChildren() {
    const {functionOf, parentOf} = this.source.recording;
    const children = new Map();
    for (let i = 0; i < this.stacks.length; i += 2) {
      const node = this.stacks[i + 1];
      let child = children.get(functionOf[node]);
      if (!child) {
        child = new CallerFrame(this.source, this, functionOf[node]);
        children.set(functionOf[node], child);
      }
      child.addStack(this.stacks[i], parentOf[node]);
    }
    this.stacks = null;
    return [...children.values()];
  }
}
