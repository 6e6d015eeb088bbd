// One file that the user chose. While a new one is read, or if it cannot be, there is none: the old one is never sent in its place.

import { setText } from "../dom.js";
import { megabytes } from "../format.js";
import { keep, keptFile, nameIn, newKey } from "./kept.js";

/** The key of the file that tx offers until the user chooses one. */
export const SAMPLE = "sample";

export function refuseEmpty(file) {
  if (!file.size) throw new Error("it is empty.");
}

export class ChosenFile {
  key = null;
  name = null;
  file = null;
  reading = false;
  #turn = 0;

  /** `inspect(file)` may throw to refuse it. What it gives is `details`. Faults show in the element `error`. */
  constructor({ maxBytes, error, inspect, onChange }) {
    Object.assign(this, { maxBytes, error, inspect, onChange });
  }

  choose(file) {
    const key = newKey(file);
    return this.load(key, file.name, async () => {
      if (file.size > this.maxBytes) throw new Error(`it is larger than ${megabytes(this.maxBytes)}.`);
      const copy = new File([await file.arrayBuffer()], file.name); // the one on disk may change
      await keep(key, copy);
      return copy;
    });
  }

  restore(key) {
    if (key !== this.key) this.load(key, nameIn(key), () => keptFile(key));
  }

  async load(key, name, read) {
    const turn = ++this.#turn;
    this.#set({ key, name, reading: true });
    try {
      const file = await read();
      const details = await this.inspect(file);
      if (turn === this.#turn) this.#set({ file, details });
    } catch (failure) {
      if (turn === this.#turn) this.#set({ fault: `${name}: ${failure.message}` });
    }
  }

  #set({ fault = "", ...state }) {
    Object.assign(this, { file: null, details: null, reading: false }, state);
    setText(this.error, fault);
    this.onChange();
    if (fault) this.error.scrollIntoView({ block: "nearest" });
  }
}
