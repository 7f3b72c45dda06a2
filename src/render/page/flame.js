// The flame graph. Its canvas is only as tall as the panel, so stacks may be of any depth.
/* global byId, element, clearedContext, showTooltip, hideTooltip, markedFrames, fittingName,
   formatAmount, formatCount, formatShare, formatChange */
/* exported FlameGraph */

const ROW_HEIGHT = 19;
const NARROWEST_FRAME = 1.5;
const LABEL_MARGIN = 4;
const LEGEND_OBJECTS = 4;

// A box is {frame, x, width}. One that stands for frames too narrow to draw has them as `narrow`,
// and the widest of them as its frame.
function boxesBelow({frame: parent, x: left, narrow}, measure, scale) {
  const children = narrow ? [] : parent.children(measure);
  const boxes = [];
  let x = left;
  for (const frame of children) {
    const width = frame[measure] * scale;
    if (width < NARROWEST_FRAME) {
      const rest = children.slice(boxes.length);
      const restWidth = rest.reduce((sum, each) => sum + each[measure] * scale, 0);
      return [...boxes, {frame, x, width: restWidth, narrow: rest}];
    }
    boxes.push({frame, x, width});
    x += width;
  }
  return boxes;
}

class FlameGraph {
  constructor(update) {
    this.update = update;
    this.canvas = byId("flame-canvas");
    this.scroller = byId("flame-scroll");
    this.view = null;
    this.zoomed = null;
    this.rows = []; // the boxes of each depth

    this.canvas.onpointermove = pointer => this.hover(pointer);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onclick = pointer => this.zoomTo(this.boxAt(pointer)?.frame);
    this.scroller.onscroll = () => this.draw();
    byId("zoom-out").onclick = () => update({zoom: []});
    byId("next-mark").onclick = () => this.goToMark(1);
    byId("previous-mark").onclick = () => this.goToMark(-1);
    new ResizeObserver(() => this.view && this.layOut()).observe(this.scroller);
  }

  show(view) {
    const {zoomed: zoomedBefore, marked: markedBefore} = this;
    this.view = view;
    this.root = view.rootFrame();
    this.zoomed = this.root.descend(view.state.zoom, view.measure);
    this.marked = view.marked();
    if (this.marked !== markedBefore || this.root !== this.marks?.root ||
        view.measure !== this.marks.measure)
      this.findMarks();
    byId("zoom-out").disabled = !this.zoomed.parent;
    byId("next-mark").hidden = byId("previous-mark").hidden = !this.marked;
    byId("zoomed").textContent = this.zoomed.parent
      ? this.describe(this.zoomed, view.nameOf(this.zoomed.functionIndex)).join(" · ")
      : "Click a frame, or press the arrow keys, to zoom in and see its lines.";
    hideTooltip();
    this.layOut();
    this.showLegend();
    if (this.zoomed.depth !== zoomedBefore?.depth)
      this.reveal([this.zoomed.depth]);
    else if (this.marked && this.marked !== markedBefore)
      this.reveal([...this.rows.keys()].filter(depth => this.rows[depth].some(this.isMarked)));
  }

  findMarks() {
    const {root, marked, view: {measure, weights, baseline}} = this;
    const leadsToMark = marked && root.leadsTo(marked, measure === "weight" ? weights : baseline);
    const rest = marked && markedFrames(root, measure, marked, leadsToMark);
    this.marks = {root, measure, rest, seen: []};
    this.isMarked = ({frame, narrow}) => Boolean(marked && frame.parent) &&
      (narrow ? narrow.some(leadsToMark) : marked[frame.functionIndex]);
  }

  // Scrolls to the first of the rows, unless one of them shows.
  reveal(depths) {
    const {scrollTop, clientHeight} = this.scroller;
    const shows = depth =>
      depth * ROW_HEIGHT >= scrollTop && (depth + 2) * ROW_HEIGHT <= scrollTop + clientHeight;
    if (depths.length && !depths.some(shows))
      this.scroller.scrollTop = depths[0] * ROW_HEIGHT - clientHeight / 3;
  }

  zoomTo(frame, gesture) {
    if (frame) {
      const zoom = frame.path().slice(1).map(({functionIndex}) => functionIndex);
      this.update(frame.parent ? {zoom, selected: frame.functionIndex} : {zoom}, gesture);
    }
  }

  // Code that ran on only one side of a comparison has no frames at the other side's widths.
  areMarksOnOtherSide() {
    const {marked, view: {weights, baseline, measure}} = this;
    const hasMarks = ({functionTotal}) => functionTotal.some((total, i) => total && marked[i]);
    const [shown, other] = measure === "weight" ? [weights, baseline] : [baseline, weights];
    return marked && baseline && !hasMarks(shown) && hasMarks(other);
  }

  // Zooms to the next marked frame, or to the previous one. They come widest first.
  goToMark(step) {
    if (this.areMarksOnOtherSide())
      this.update({baselineWidths: !this.view.state.baselineWidths}, "marks");
    const {rest, seen} = this.marks;
    const wanted = Math.max(seen.indexOf(this.zoomed) + step, 0);
    const next = rest && wanted === seen.length && rest.next().value;
    if (next)
      seen.push(next);
    this.zoomTo(seen[wanted] ?? seen[0], "marks");
  }

  navigate(key) {
    const {zoomed, view: {measure}} = this;
    const siblings = zoomed.parent ? zoomed.parent.children(measure) : [];
    const steps = {
      ArrowUp: zoomed.parent,
      ArrowDown: zoomed.children(measure)[0],
      ArrowLeft: siblings[siblings.indexOf(zoomed) - 1],
      ArrowRight: siblings[siblings.indexOf(zoomed) + 1],
    };
    this.zoomTo(steps[key], "arrows");
  }

  layOut() {
    const {measure} = this.view;
    const width = this.canvas.clientWidth;
    const scale = width / this.zoomed[measure];
    this.rows = this.zoomed.path().map(frame => [{frame, x: 0, width}]);
    for (let row = this.rows[this.zoomed.depth]; row.length; this.rows.push(row))
      row = row.flatMap(box => boxesBelow(box, measure, scale));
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

  drawBox(context, box, y) {
    const {frame, x, width, narrow} = box;
    const {palette, state, found} = this.view;
    const isFound = found && this.isMarked(box);
    const drawn = width > 3 ? width - 1 : Math.max(width, isFound ? 2 : 0);
    context.fillStyle = narrow ? palette.neutral : this.colourOf(frame);
    context.fillRect(x, y, drawn, ROW_HEIGHT - 1);
    if (isFound) {
      // Of narrow frames only some may match, so those get an underline.
      const top = narrow && width > 3 ? ROW_HEIGHT - 5 : 0;
      context.fillStyle = palette.match;
      context.fillRect(x, y + top, drawn, ROW_HEIGHT - 1 - top);
    }
    if (!narrow && frame.parent && frame.functionIndex === state.selected) {
      context.strokeStyle = palette.text;
      context.lineWidth = 1.5;
      context.strokeRect(x + 0.75, y + 0.75, Math.max(drawn - 1.5, 0), ROW_HEIGHT - 2.5);
    }
    const name = narrow ? formatCount(narrow.length, "narrow frame") : this.nameOf(frame);
    context.fillStyle = narrow ? palette.quiet : palette.text;
    const label = fittingName(context, name, width - 2 * LABEL_MARGIN);
    if (label)
      context.fillText(label, x + LABEL_MARGIN, y + ROW_HEIGHT / 2);
  }

  colourOf(frame) {
    const {palette, found, baseline, ratio} = this.view;
    if (ratio) {
      const value = this.ratioOf(frame);
      return Number.isNaN(value) ? palette.unknown : palette.ofChange(ratio.badness(value));
    }
    if (baseline)
      return palette.ofChange((frame.weight - frame.baseline) / this.largestChange);
    return frame.parent && !found ? palette.ofFunction(frame.functionIndex) : palette.neutral;
  }

  ratioOf(frame) {
    const {ratio} = this.view;
    return ratio.of(frame.sum(ratio.top), frame.sum(ratio.bottom));
  }

  nameOf(frame) {
    if (frame.parent)
      return this.view.nameOf(frame.functionIndex);
    return frame[this.view.measure] ? "all" : "No samples here";
  }

  boxAt(pointer) {
    const depth = Math.floor((pointer.offsetY + this.scroller.scrollTop) / ROW_HEIGHT);
    const isUnder = ({x, width}) => pointer.offsetX >= x && pointer.offsetX < x + width;
    return this.rows[depth]?.find(isUnder);
  }

  hover(pointer) {
    const box = this.boxAt(pointer);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box?.narrow) {
      showTooltip(pointer, [
        formatCount(box.narrow.length, "narrow frame"),
        this.amountText(box.narrow.reduce((sum, {weight}) => sum + weight, 0)),
        `Click to go to the widest, ${this.nameOf(box.frame)}`]);
    } else if (box) {
      showTooltip(pointer, this.describe(box.frame, this.nameOf(box.frame)));
    } else {
      hideTooltip();
    }
  }

  amountText(amount) {
    const {event, weights} = this.view;
    return `${formatAmount(amount, event)} (${formatShare(amount, weights.sum)})`;
  }

  // An inverted frame's width is the self cost of the function at the top of its path.
  describe(frame, name) {
    const {event, baseline, ratio, recording} = this.view;
    const isSelf = frame.parent && (frame.isInverted || !event.hasStacks);
    const whose = isSelf && frame.depth > 1 ? ` of ${this.nameOf(frame.path()[1])}, this way` : "";
    return [
      name,
      frame.parent && recording.objectNameOf(frame.functionIndex),
      `${isSelf ? "Self" : "Total"} ${this.amountText(frame.weight)}${whose}`,
      !isSelf && frame.self && `Self ${this.amountText(frame.self)}`,
      frame.calls && formatCount(frame.calls, "call"),
      ratio && `${ratio.name} ${ratio.format(this.ratioOf(frame))}`,
      baseline && `Baseline ${formatAmount(frame.baseline, event)}`,
      baseline && `Change ${formatChange(frame.weight - frame.baseline, event)}`,
    ].filter(Boolean);
  }

  legendEntries() {
    const {palette, baseline, ratio, hottestObjects, recording} = this.view;
    if (ratio) {
      const entry = (factor, words) => [palette.ofChange(ratio.badness(ratio.overall * factor)),
        words(ratio.format(ratio.overall * factor))];
      return [entry(1 / 4, text => `≤ ${text}`), entry(1, text => `${text} overall`),
        entry(4, text => `≥ ${text}`), [palette.unknown, "too few to tell"]];
    }
    return baseline
      ? [[palette.ofChange(1), "more"], [palette.ofChange(-1), "less than the baseline"]]
      : hottestObjects.slice(0, LEGEND_OBJECTS)
        .map(object => [palette.ofObject(object), recording.objects[object].name]);
  }

  showLegend() {
    byId("legend").replaceChildren(...this.legendEntries().flatMap(([colour, label]) => {
      const swatch = element("span", "swatch");
      swatch.style.background = colour;
      return [swatch, label];
    }));
  }
}
