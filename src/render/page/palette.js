// The colours of frames, in the current theme.
/* global themeValue */
/* exported Palette */

// Objects come hottest first, so the program itself is usually flame-coloured.
const OBJECT_HUES = [24, 46, 140, 350, 178, 80];
const KERNEL_HUE = 212;
const MORE_HUE = 2;
const LESS_HUE = 216;

class Palette {
  constructor(recording, hottestObjects) {
    this.recording = recording;
    this.hues = new Map();
    hottestObjects
      .filter(object => !recording.objects[object].isKernel)
      .forEach((object, rank) => this.hues.set(object, OBJECT_HUES[rank % OBJECT_HUES.length]));
    this.text = themeValue("text");
    this.quiet = themeValue("quiet");
    this.unknown = themeValue("unknown");
    this.neutral = themeValue("neutral");
    this.match = themeValue("match");
    this.saturation = Number(themeValue("frame-saturation"));
    this.lightness = Number(themeValue("frame-lightness"));
    this.noChange = Number(themeValue("no-change-lightness"));
    this.mostChange = Number(themeValue("most-change-lightness"));
  }

  ofObject(object, shade = 0) {
    const hue = this.hues.has(object) ? this.hues.get(object) : KERNEL_HUE;
    const isGreenish = hue > 70 && hue < 190; // those glare at the saturation that suits the rest
    const saturation = this.saturation * (isGreenish ? 0.5 : 1);
    return `hsl(${hue + shade} ${saturation}% ${this.lightness + shade}%)`;
  }

  // Neighbours in one object differ a little, so that their edges show.
  ofFunction(index) {
    return this.ofObject(this.recording.functions[index].object, (index * 5) % 9 - 4);
  }

  // `change` is from -1 to 1.
  ofChange(change) {
    const strength = Math.sqrt(Math.abs(change));
    const lightness = this.noChange + (this.mostChange - this.noChange) * strength;
    const saturation = this.saturation * Math.min(1, 2 * strength);
    return `hsl(${change > 0 ? MORE_HUE : LESS_HUE} ${saturation}% ${lightness}%)`;
  }
}
