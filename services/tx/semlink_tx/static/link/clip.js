// The clip that the schemes of audio send: chosen or dropped, or else a synthetic voice.

import { getBlob } from "../api.js";
import { byId } from "../dom.js";
import { onChosen, onDropped } from "../files.js";
import { ChosenFile, refuseEmpty, SAMPLE } from "./chosen_file.js";

export class Clip extends ChosenFile {
  constructor(maxBytes, onChange) {
    super({
      maxBytes,
      error: byId("clip-error"),
      inspect: refuseEmpty,
      onChange: () => {
        this.#show();
        onChange();
      },
    });
    onChosen(byId("clip"), ([file]) => this.choose(file));
    onDropped(byId("clip-zone"), ({ files }) => this.choose(files[0]));
    byId("use-voice").addEventListener("click", () => this.restore(SAMPLE));
  }

  /** Its part of the address. */
  get state() {
    return { clip: this.key !== SAMPLE && this.key };
  }

  restore(key) {
    if (key !== SAMPLE) super.restore(key);
    else if (key !== this.key) this.load(key, "Synthetic voice", async () => new File([await getBlob("/console/sample.wav")], "sample.wav"));
  }

  #show() {
    byId("clip-name").textContent = this.reading ? `Reading ${this.name}…` : this.file ? this.name : "No clip";
    byId("use-voice").hidden = this.key === SAMPLE;
  }
}
