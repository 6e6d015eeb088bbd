// What the sections under a trial's plot share.

import { html, setChildren, setOptions, setText } from "../dom.js";

export const hint = (text) => html("p", { class: "hint" }, text);

export const scroller = (label, table) => html("div", { class: "scroller", role: "region", "aria-label": label, tabindex: 0 }, table);

/** An element that is filled from a request. It shows only the answer to the latest. */
export class Slot {
  #key = null;

  constructor(element, waiting) {
    Object.assign(this, { element, waiting });
  }

  /** `make` gives the children, and is called only if `key` is new. Any failure is shown in their place. */
  async fill(key, make) {
    const text = JSON.stringify(key);
    if (text === this.#key) return;
    this.#key = text;
    setChildren(this.element, hint(this.waiting));
    const children = await make().catch((error) => html("p", { class: "error", role: "alert" }, error.message));
    if (text === this.#key) setChildren(this.element, children);
  }

  clear() {
    this.#key = null;
    setChildren(this.element);
  }
}

/** Offers the swept field's values, and gives the one on show: that wanted if it is among them, and else the middle one. */
export function offerPlaces(select, field, places, wanted) {
  setText(select.labels[0], `At ${field}`);
  setOptions(select, places.map((place) => [place, place]));
  select.value = places.includes(wanted) ? wanted : places[(places.length - 1) >> 1];
  select.parentElement.hidden = !field;
  return select.value;
}
