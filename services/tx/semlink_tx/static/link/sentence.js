// The text that the schemes of text send.

import { byId } from "../dom.js";

export class Sentence {
  #box = byId("sentence");

  constructor(onChange) {
    this.#box.addEventListener("input", onChange);
  }

  get text() {
    return this.#box.value;
  }

  /** As a file, the text keeps its line ends, which a form would turn into CRLF. Null if there is none. */
  get file() {
    return this.text ? new File([this.text], "sentence.txt") : null;
  }

  /** Its part of the address. The colon keeps an empty text from being left out. */
  get state() {
    return { sentence: this.text !== this.#box.defaultValue && `text:${this.text}` };
  }

  restore(state) {
    this.#box.value = state.get("sentence")?.replace(/^text:/, "") ?? this.#box.defaultValue;
  }
}
