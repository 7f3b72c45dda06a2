// Every control changes the state through update(), and each new state redraws the panels.
/* global byId, Recording, Store, View, Controls, Timeline, FlameGraph, FunctionList, Details */

class Page {
  constructor(recording) {
    const update = (change, gesture) => this.store.update(change, gesture);
    this.recording = recording;
    this.store = new Store(recording, state => this.show(state));
    this.flameGraph = new FlameGraph(update);
    this.panels = [new Controls(recording, update), new Timeline(recording, update),
      new FunctionList(update), new Details(update), this.flameGraph];
    document.onkeydown = key => this.pressed(key);

    const system = matchMedia("(prefers-color-scheme: dark)");
    const {dataset} = document.documentElement;
    dataset.theme = system.matches ? "dark" : "light";
    const setTheme = isDark => {
      dataset.theme = isDark ? "dark" : "light";
      this.show(this.store.state);
    };
    system.onchange = () => setTheme(system.matches);
    byId("theme").onclick = () => setTheme(dataset.theme !== "dark");
    this.store.restore();
  }

  show(state) {
    this.view = new View(this.recording, state, this.view);
    for (const panel of this.panels)
      panel.show(this.view);
    this.view.earlierResults.clear();
  }

  pressed(key) {
    if (key.defaultPrevented || key.altKey || key.ctrlKey || key.metaKey)
      return;
    const action = key.target === byId("search") ? this.searchAction(key) : this.action(key);
    if (action) {
      key.preventDefault();
      action();
    }
  }

  searchAction({key, shiftKey}) {
    return {
      Escape: () => byId("flame-canvas").focus({preventScroll: true}),
      Enter: () => this.flameGraph.goToMark(shiftKey ? -1 : 1),
    }[key];
  }

  action({key, target}) {
    const {zoom, selected} = this.store.state;
    if (key.startsWith("Arrow"))
      return target.closest("select") ? null : () => this.flameGraph.navigate(key);
    return {
      "/": () => {
        byId("search").focus();
        byId("search").select();
      },
      "n": () => this.flameGraph.goToMark(1),
      "N": () => this.flameGraph.goToMark(-1),
      "Escape": () => this.store.update(
        zoom.length || selected !== null ? {zoom: [], selected: null} : {search: ""}),
    }[key];
  }
}

new Page(new Recording(JSON.parse(byId("data").textContent)));
