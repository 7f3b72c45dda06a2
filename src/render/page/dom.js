// What the panels share. Text from the recording reaches the page only as text nodes.
/* global partStarts */
/* exported byId, element, themeValue, clearedContext, fittingName, showTooltip, hideTooltip */

function byId(id) {
  return document.getElementById(id);
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Sizes a canvas for the screen's density, and returns a context that draws in CSS pixels.
function clearedContext(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

// As much of the name as fits, or "" if that is too little to read. Its qualifiers go first.
function fittingName(context, name, width) {
  const narrowestLetter = 3;
  const fewestLetters = 3;
  const mostLetters = Math.floor(width / narrowestLetter);
  if (mostLetters < fewestLetters)
    return "";
  const fits = text => text.length <= mostLetters && context.measureText(text).width <= width;
  const starts = [0, ...partStarts(name)];
  const end = name.slice(starts.find(start => fits(name.slice(start))) ?? starts.pop());
  let label = end;
  for (let length = mostLetters; length >= fewestLetters;) {
    if (length < end.length)
      label = `${end.slice(0, length)}…`;
    const needed = context.measureText(label).width;
    if (needed <= width)
      return label;
    length = Math.min(label.length - 2, Math.floor(label.length * width / needed));
  }
  return "";
}

function showTooltip(pointer, lines) {
  const gap = 14;
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map(line => element("div", "", line)));
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const {width, height} = tooltip.getBoundingClientRect();
  const fitsBelow = pointer.clientY + gap + height < innerHeight;
  tooltip.style.left = `${Math.min(pointer.clientX + gap, innerWidth - width - gap)}px`;
  tooltip.style.top = `${pointer.clientY + (fitsBelow ? gap : -gap - height)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
