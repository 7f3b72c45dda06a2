// A lane for each thread. Dragging across the lanes selects a range; a name selects its thread.
/* global byId, element, themeValue, clearedContext, formatTime, formatCount */
/* exported Timeline, describeSelection */

const AXIS_HEIGHT = 18;
const LANE_HEIGHT = 22;
const MOST_LANES = 200;
const NARROWEST_BAR = 3;
const TICK_SPACING = 90;
const SHORTEST_DRAG = 3;

// The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map(factor => factor * power).find(step => step >= least);
}

function nameOfThreads(recording, threads) {
  const {name, tid} = recording.threads[threads[0]];
  return threads.length === 1 ? `${name} ${tid}` : formatCount(threads.length, "thread");
}

function describeSelection(recording, {threads, range}) {
  const times = range && range.map(slice => formatTime(slice * recording.sliceTime));
  const who = threads ? nameOfThreads(recording, threads) : "all threads";
  return range ? `${who}, from ${times[0]} to ${times[1]}` : who;
}

class Timeline {
  constructor(recording, update) {
    this.recording = recording;
    this.update = update;
    this.canvas = byId("lane-canvas");
    this.view = null;
    this.dragStart = null;

    this.canvas.onpointerdown = pointer => {
      this.dragStart = pointer.button === 0 ? pointer.offsetX : null;
      this.canvas.setPointerCapture(pointer.pointerId);
    };
    this.canvas.onpointermove = pointer => this.drag(pointer, range => this.draw(range));
    this.canvas.onpointerup = pointer => this.drag(pointer, range => update({range}));
    this.canvas.onlostpointercapture = () => (this.dragStart = null);
    byId("select-all").onclick = () => update({threads: null, range: null});
    byId("pin").onclick = () => {
      const {threads, range} = this.view.selection;
      update({baseline: "pinned", pinnedThreads: threads, pinnedRange: range});
    };
    new ResizeObserver(() => this.draw(this.view.selection.range)).observe(byId("lanes"));
  }

  show(view) {
    if (!this.view || view.event !== this.view.event)
      this.buildLanes(view.event);
    this.view = view;
    const {threads, range} = view.selection;
    const pinned = view.state.baseline === "pinned" ? view.pinned : null;
    for (const lane of this.lanes) {
      lane.isChosen = !threads || threads.includes(lane.threads[0]);
      lane.isPinned = Boolean(pinned) && (pinned.threads?.includes(lane.threads[0]) ?? true);
      lane.button.setAttribute("aria-pressed", Boolean(threads) && lane.isChosen);
      lane.button.classList.toggle("pinned", Boolean(pinned?.threads) && lane.isPinned);
    }
    byId("select-all").disabled = !threads && !range;
    const isThinned = view.event.isThinned ||
      (view.state.baseline === "recording" && view.event.baseline?.isThinned);
    const note = range && isThinned ? " (estimated from a subset of the samples)" : "";
    const selected = `Selected: ${describeSelection(this.recording, view.selection)}${note}`;
    byId("selection").textContent = threads || range ? selected : this.instructions();
    this.draw(range);
  }

  instructions() {
    return (this.canvas.hidden ? "The samples have no times. " : "Drag to select a range. ") +
           "Click a thread to select it; Ctrl adds more.";
  }

  // The busiest come first. Those past MOST_LANES share the last lane.
  buildLanes({entries, points}) {
    this.canvas.hidden = byId("axis").hidden = !points.slice.length;
    byId("lanes").classList.toggle("timeless", this.canvas.hidden);
    const sums = new Float64Array(this.recording.threads.length);
    for (let i = 0; i < entries.thread.length; i++)
      sums[entries.thread[i]] += entries.period[i];
    const busiest = [...sums.keys()].filter(each => sums[each]).sort((a, b) => sums[b] - sums[a]);
    const groups = busiest.slice(0, MOST_LANES - 1).map(thread => [thread]);
    if (busiest.length >= MOST_LANES)
      groups.push(busiest.slice(MOST_LANES - 1));
    this.lanes = groups.map(threads => this.newLane(threads));
    byId("thread-names").replaceChildren(...this.lanes.map(lane => lane.button));

    const slicesOf = Array.from(sums, () => []);
    for (const lane of this.lanes)
      lane.threads.forEach(thread => (slicesOf[thread] = lane.slices));
    for (let i = 0; i < points.thread.length; i++)
      slicesOf[points.thread[i]][points.slice[i]] += points.period[i];
  }

  newLane(threads) {
    const button = element("button", "", nameOfThreads(this.recording, threads));
    if (threads.length === 1)
      button.title = `${button.textContent}, of process ${this.recording.threads[threads[0]].pid}`;
    button.onclick = click => this.toggle(threads, click.ctrlKey || click.metaKey);
    return {threads, button, slices: new Float64Array(this.recording.sliceCount)};
  }

  toggle(threads, keepsOthers) {
    const before = new Set(this.view.selection.threads);
    const chosen = new Set(keepsOthers ? before : []);
    const removes = before.has(threads[0]) && (keepsOthers || before.size === threads.length);
    threads.forEach(thread => (removes ? chosen.delete(thread) : chosen.add(thread)));
    this.update({threads: chosen.size ? [...chosen].sort((a, b) => a - b) : null});
  }

  // A click without a drag gives a null range.
  drag(pointer, useRange) {
    if (this.dragStart === null)
      return;
    const {sliceCount} = this.recording;
    const [left, right] = [this.dragStart, pointer.offsetX]
      .map(x => Math.min(Math.max(x / this.canvas.clientWidth, 0), 1) * sliceCount)
      .sort((a, b) => a - b);
    const isDrag = Math.abs(pointer.offsetX - this.dragStart) >= SHORTEST_DRAG && left < right;
    useRange(isDrag ? [Math.floor(left), Math.ceil(right)] : null);
  }

  draw(range) {
    const width = this.canvas.clientWidth;
    if (!width)
      return;
    const height = this.lanes.length * LANE_HEIGHT;
    const context = clearedContext(this.canvas, height);
    const axis = clearedContext(byId("axis-canvas"), AXIS_HEIGHT);
    const edgesOf = slices => slices.map(slice => slice * width / this.recording.sliceCount);
    this.drawTicks(context, axis, width, height);
    this.drawLanes(context, width);
    if (range) {
      const [left, right] = edgesOf(range);
      context.globalAlpha = 0.7;
      context.fillStyle = themeValue("panel");
      context.fillRect(0, 0, left, height);
      context.fillRect(right, 0, width, height);
      context.globalAlpha = 1;
      context.strokeStyle = themeValue("accent");
      context.strokeRect(left, 0.5, right - left, height - 1);
    }
    const [left, right] = edgesOf(this.view.pinned.range ?? [0, this.recording.sliceCount]);
    context.globalAlpha = 0.2;
    context.fillStyle = themeValue("less");
    this.lanes.forEach(({isPinned}, index) =>
      isPinned && context.fillRect(left, index * LANE_HEIGHT, right - left, LANE_HEIGHT));
  }

  drawTicks(context, axis, width, height) {
    const duration = this.recording.sliceCount * this.recording.sliceTime;
    const step = roundStep(duration * TICK_SPACING / width);
    const [line, quiet] = ["line", "quiet"].map(themeValue);
    for (let time = 0; time < duration; time += step) {
      const x = Math.round(time * width / duration);
      context.fillStyle = axis.fillStyle = line;
      context.fillRect(x, 0, 1, height);
      axis.fillRect(x, 2, 1, AXIS_HEIGHT);
      axis.fillStyle = quiet;
      if (x + TICK_SPACING / 2 < width)
        axis.fillText(formatTime(time), x + 4, AXIS_HEIGHT / 2);
    }
  }

  // All lanes have one scale, so that they can be compared.
  drawLanes(context, width) {
    const sliceWidth = width / this.recording.sliceCount;
    const slicesInBar = Math.ceil(NARROWEST_BAR / sliceWidth);
    const barWidth = slicesInBar * sliceWidth;
    const bars = this.lanes.map(({slices}) => {
      const sums = new Array(Math.ceil(slices.length / slicesInBar)).fill(0);
      slices.forEach((period, slice) => (sums[Math.floor(slice / slicesInBar)] += period));
      return sums;
    });
    const tallest = Math.max(...bars.map(sums => Math.max(...sums)));
    context.fillStyle = themeValue("lane");
    this.lanes.forEach((lane, index) => {
      const bottom = (index + 1) * LANE_HEIGHT - 2;
      context.globalAlpha = lane.isChosen ? 1 : 0.25;
      context.beginPath();
      bars[index].forEach((sum, bar) => {
        if (sum)
          context.rect(bar * barWidth, bottom, barWidth, -1 - (LANE_HEIGHT - 5) * sum / tallest);
      });
      context.fill();
    });
  }
}
