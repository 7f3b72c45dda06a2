// Everything that the reader has chosen. It is kept in the address, so that a link, a reload and
// Back restore it.
/* exported Store */

const FLAG = {initial: false, write: () => "1", read: text => text === "1"};
const TEXT = {initial: "", write: text => text, read: text => text};

function numbersField(initial, isValid) {
  const read = text => {
    const numbers = /^\d+(\.\d+)*$/.test(text) && text.split(".").map(Number);
    return numbers && isValid(numbers) ? numbers : initial;
  };
  return {initial, write: numbers => numbers.join("."), read};
}

function choiceField(initial, choices) {
  return {...TEXT, initial, read: text => (choices.includes(text) ? text : initial)};
}

// A field has an initial value, write(value), and read(text), which takes any text.
function stateFields(recording) {
  const areIn = list => numbers => numbers.every(number => number < list.length);
  const threads = numbersField(null, areIn(recording.threads));
  const range = numbersField(null, ([first, end]) => first < end && end <= recording.sliceCount);
  const events = recording.events.map(({name}) => name);
  const baselines = [...(recording.baselineName ? ["recording"] : []), "none", "pinned"];
  return {
    event: choiceField(events[0], events),
    threads,
    range,
    baseline: choiceField(baselines[0], baselines),
    pinnedThreads: threads,
    pinnedRange: range,
    search: TEXT,
    zoom: numbersField([], areIn(recording.functions)), // the functions from the root down
    selected: {
      initial: recording.firstSelected,
      write: index => String(index ?? "none"),
      read: text => (/^\d+$/.test(text) && recording.functions[text] ? Number(text) : null),
    },
    colour: TEXT, // the name of a ratio
    sort: TEXT, // a column's title, after + or -
    inverted: FLAG,
    baselineWidths: FLAG,
    totals: FLAG,
    enlarged: choiceField("", ["flame", "tables"]),
    fullNames: {...FLAG, initial: recording.hasFullNames, write: isOn => String(Number(isOn))},
  };
}

class Store {
  // `show` is called with each new state.
  constructor(recording, show) {
    this.fields = Object.entries(stateFields(recording));
    this.show = show;
    this.state = null;
    this.lastGesture = null;
    addEventListener("hashchange", () => this.restore());
  }

  restore() {
    const given = new URLSearchParams(location.hash.slice(1));
    this.state = Object.fromEntries(this.fields.map(
      ([name, {initial, read}]) => [name, given.has(name) ? read(given.get(name)) : initial]));
    this.lastGesture = null;
    this.show(this.state);
  }

  address() {
    const changed = this.fields
      .filter(([name, {initial}]) => JSON.stringify(this.state[name]) !== JSON.stringify(initial))
      .map(([name, {write}]) => [name, write(this.state[name])]);
    return `#${new URLSearchParams(changed)}`;
  }

  // A run of changes with one `gesture`, such as typing, is one step for Back.
  update(change, gesture = null) {
    const before = this.address();
    this.state = {...this.state, ...change};
    this.show(this.state);
    if (this.address() === before)
      return;
    const continues = gesture && gesture === this.lastGesture;
    this.lastGesture = gesture;
    history[continues ? "replaceState" : "pushState"](null, "", this.address());
  }
}
