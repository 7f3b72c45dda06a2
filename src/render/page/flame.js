// The flame graph. Its canvas is only as tall as the panel, so stacks may be of any depth.
/* global byId, element, clearedContext, showTooltip, hideTooltip, CalleeFrame, CallerFrame,
   formatAmount, formatCount, formatShare, formatChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19;
const NARROWEST_FRAME = 0.75;
const LABEL_MARGIN = 4;
const LEGEND_OBJECTS = 4;

// As much of the text as fits, or "" if that is too little to read.
function shortened(context, text, width) {
  const narrowestLetter = 3;
  const fewestLetters = 3;
  let label = text;
  for (let length = Math.floor(width / narrowestLetter); length >= fewestLetters;) {
    if (length < text.length)
      label = `${text.slice(0, length)}…`;
    const needed = context.measureText(label).width;
    if (needed <= width)
      return label;
    length = Math.min(label.length - 2, Math.floor(label.length * width / needed));
  }
  return "";
}

class FlameGraph {
  constructor(recording) {
    this.recording = recording;
    this.canvas = byId("flame-canvas");
    this.scroller = byId("flame-scroll");
    this.view = null;
    this.zoomed = null;
    this.rows = []; // for each depth, the {frame, x, width} that are wide enough to draw

    this.canvas.onpointermove = pointer => this.hover(pointer);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onclick = pointer => this.zoomTo(this.frameAt(pointer));
    this.canvas.onkeydown = key => this.navigate(key);
    this.scroller.onscroll = () => this.draw();
    byId("zoom-out").onclick = () => this.zoomOut();
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  // Keeps the zoom, as far as its path still exists.
  show(view) {
    const {weights, baseline, isInverted, measure} = view;
    const source = {recording: this.recording, weights, baseline};
    const keepsZoom = this.view && this.view.isInverted === isInverted;
    const path = keepsZoom ? this.zoomed.path().slice(1) : [];
    if (!keepsZoom || weights !== this.view.weights || baseline !== this.view.baseline)
      this.root = isInverted ? new CallerFrame(source) : new CalleeFrame(source);
    this.view = view;
    let frame = this.root;
    for (const {functionIndex} of path) {
      const child = frame.children(measure).find(each => each.functionIndex === functionIndex);
      if (!child)
        break;
      frame = child;
    }
    this.zoomTo(frame);
    this.showLegend();
  }

  zoomTo(frame) {
    if (!frame)
      return;
    this.zoomed = frame;
    byId("zoom-out").disabled = !frame.parent;
    byId("zoomed").textContent =
      frame.parent ? this.describe(frame).join(" · ") : "Click a frame to zoom in on it.";
    hideTooltip();
    this.layOut();
  }

  zoomOut() {
    this.scroller.scrollTop = 0;
    this.zoomTo(this.root);
  }

  navigate(key) {
    const {zoomed, scroller} = this;
    const siblings = zoomed.parent ? zoomed.parent.children(this.view.measure) : [];
    const steps = {
      ArrowUp: zoomed.parent,
      ArrowDown: zoomed.children(this.view.measure)[0],
      ArrowLeft: siblings[siblings.indexOf(zoomed) - 1],
      ArrowRight: siblings[siblings.indexOf(zoomed) + 1],
    };
    if (key.key in steps) {
      key.preventDefault();
      this.zoomTo(steps[key.key]);
      scroller.scrollTop = this.zoomed.depth * ROW_HEIGHT - scroller.clientHeight / 2;
    }
  }

  layOut() {
    const {measure} = this.view;
    const fullWidth = this.canvas.clientWidth;
    const scale = fullWidth / this.zoomed[measure];
    this.rows = this.zoomed.path().map(frame => [{frame, x: 0, width: fullWidth}]);
    for (let row = this.rows[this.zoomed.depth]; row.length; this.rows.push(row)) {
      row = row.flatMap(({frame: parent, x: left}) => {
        let right = left;
        return parent.children(measure)
          .filter(frame => frame[measure] * scale >= NARROWEST_FRAME)
          .map(frame => {
            const box = {frame, x: right, width: frame[measure] * scale};
            right += box.width;
            return box;
          });
      });
    }
    this.largestChange = this.rows.flat().reduce(
      (most, {frame}) => Math.max(most, Math.abs(frame.weight - frame.baseline)), 1);
    byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const height = Math.min(this.scroller.clientHeight, this.rows.length * ROW_HEIGHT);
    const context = clearedContext(this.canvas, height);
    const top = this.scroller.scrollTop;
    const end = Math.min(this.rows.length, Math.ceil((top + height) / ROW_HEIGHT));
    for (let depth = Math.floor(top / ROW_HEIGHT); depth < end; depth++) {
      context.globalAlpha = depth < this.zoomed.depth ? 0.6 : 1;
      for (const box of this.rows[depth])
        this.drawBox(context, box, depth * ROW_HEIGHT - top);
    }
  }

  drawBox(context, {frame, x, width}, y) {
    context.fillStyle = this.colourOf(frame);
    context.fillRect(x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1);
    const label = shortened(context, this.nameOf(frame), width - 2 * LABEL_MARGIN);
    if (label) {
      context.fillStyle = this.view.palette.text;
      context.fillText(label, x + LABEL_MARGIN, y + ROW_HEIGHT / 2);
    }
  }

  colourOf(frame) {
    const {palette, matches, baseline} = this.view;
    if (frame.parent && matches && matches[frame.functionIndex])
      return palette.match;
    if (baseline)
      return palette.ofChange((frame.weight - frame.baseline) / this.largestChange);
    return frame.parent && !matches ? palette.ofFunction(frame.functionIndex) : palette.neutral;
  }

  nameOf(frame) {
    if (frame.parent)
      return this.recording.functions[frame.functionIndex].name;
    return frame[this.view.measure] ? "all" : "No samples here";
  }

  frameAt(pointer) {
    const depth = Math.floor((pointer.offsetY + this.scroller.scrollTop) / ROW_HEIGHT);
    const isUnder = ({x, width}) => pointer.offsetX >= x && pointer.offsetX < x + width;
    const box = (this.rows[depth] || []).find(isUnder);
    return box && box.frame;
  }

  hover(pointer) {
    const frame = this.frameAt(pointer);
    this.canvas.style.cursor = frame ? "pointer" : "";
    if (frame)
      showTooltip(pointer, this.describe(frame));
    else
      hideTooltip();
  }

  describe(frame) {
    const {event, weights, baseline} = this.view;
    const {functions, objects} = this.recording;
    const amount = part => `${formatAmount(part, event)} (${formatShare(part, weights.sum)})`;
    return [
      this.nameOf(frame),
      frame.parent && objects[functions[frame.functionIndex].object].name,
      `${event.hasStacks ? "Total" : "Self"} ${amount(frame.weight)}`,
      event.hasStacks && frame.self && `Self ${amount(frame.self)}`,
      frame.calls && formatCount(frame.calls, "call"),
      baseline && `Baseline ${formatAmount(frame.baseline, event)}`,
      baseline && `Change ${formatChange(frame.weight - frame.baseline, event)}`,
    ].filter(Boolean);
  }

  showLegend() {
    const {palette, baseline, baselineName, hottestObjects} = this.view;
    const entries = baseline
      ? [[palette.ofChange(1), "more"], [palette.ofChange(-1), `less than ${baselineName}`]]
      : hottestObjects.slice(0, LEGEND_OBJECTS)
        .map(object => [palette.ofObject(object), this.recording.objects[object].name]);
    byId("legend").replaceChildren(...entries.flatMap(([colour, label]) => {
      const swatch = element("span", "swatch");
      swatch.style.background = colour;
      return [swatch, label];
    }));
  }
}
