// The payload to send: text, a string of bits, or a file.

import { byId } from "../dom.js";
import { onChosen, onDropped } from "../files.js";
import { plural } from "../format.js";
import { ChosenFile, refuseEmpty } from "./chosen_file.js";

export class Payload {
  #kind = byId("payload-kind");
  #boxes = { text: byId("payload-text"), bits: byId("payload-bits") };

  constructor(maxBytes, onChange) {
    this.chosen = new ChosenFile({ maxBytes, error: byId("payload-error"), inspect: refuseEmpty, onChange });
    const choose = ([file]) => {
      this.#kind.value = "file";
      this.chosen.choose(file);
    };
    onChosen(byId("payload-file"), choose);
    onDropped(byId("payload"), ({ files }) => choose(files));
    for (const box of Object.values(this.#boxes)) box.addEventListener("input", onChange);
  }

  get kind() {
    return this.#kind.value;
  }

  get reading() {
    return this.kind === "file" && this.chosen.reading;
  }

  /** Its part of the address. */
  get state() {
    const value = this.#boxes[this.kind]?.value ?? this.chosen.key;
    return { payload: `${this.kind}:${value ?? ""}` };
  }

  restore(state) {
    const [, kind, value] = state.get("payload")?.match(/^(text|bits|file):(.*)/s) ?? [, "text", this.#boxes.text.defaultValue];
    this.#kind.value = kind;
    if (kind !== "file") this.#boxes[kind].value = value;
    else if (value) this.chosen.restore(value);
  }

  /** What is to be sent now, with its fields of /transmit; null if there is nothing. */
  get current() {
    const { kind, chosen } = this;
    if (kind === "file") return chosen.file && { kind, name: chosen.name, bits: 8 * chosen.file.size, form: { payload: chosen.file } };
    const { value } = this.#boxes[kind];
    // As a file, the text keeps its line ends, which a form would turn into CRLF.
    const text = new Blob([value]);
    const bits = kind === "bits" ? value.replace(/\s/g, "").length : 8 * text.size;
    return bits ? { kind, bits, form: kind === "bits" ? { bits: value } : { payload: text } } : null;
  }

  show() {
    for (const part of byId("payload").querySelectorAll("[data-kind]")) part.hidden = part.dataset.kind !== this.kind;
    const { reading, file, name } = this.chosen;
    byId("payload-name").textContent = reading ? `Reading ${name}…` : file ? name : "No file";
    byId("payload-size").textContent = plural(this.current?.bits ?? 0, "bit");
  }
}
