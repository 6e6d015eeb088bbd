// The picture to send: chosen, dropped or pasted. tx renders what is shown of it, so that is what it sends.

import { getBlob } from "../api.js";
import { byId } from "../dom.js";
import { dataUrl, onChosen, onDropped } from "../files.js";
import { ChosenFile, SAMPLE } from "./chosen_file.js";

/** The URL of what a transmission with this form sends, or of a thumbnail if the form has the image alone. */
export const preview = async (form) => dataUrl(await getBlob("/transmit/preview", { form }));

export class Picture extends ChosenFile {
  constructor(maxBytes, onChange) {
    super({
      maxBytes,
      error: byId("picture-error"),
      inspect: (image) => preview({ image }),
      onChange: () => {
        this.#show();
        onChange();
      },
    });
    onChosen(byId("picture"), ([file]) => this.choose(file));
    onDropped(byId("link-page"), ({ files }) => this.choose(files[0]));
    byId("use-sample").addEventListener("click", () => this.restore(SAMPLE));
    document.addEventListener("paste", ({ target, clipboardData: { types, files } }) => {
      // Office programs copy a picture of the text along with the text.
      const typing = target.matches("input, textarea") && types.includes("text/plain");
      if (files.length && !typing && !byId("link-page").hidden) this.choose(files[0]);
    });
  }

  restore(key) {
    if (key !== SAMPLE) super.restore(key);
    else if (key !== this.key) this.load(key, "Sample picture", async () => new File([await getBlob("/console/sample.png")], "sample.png"));
  }

  #show() {
    byId("thumbnail").hidden = !this.file;
    if (this.file) byId("thumbnail").src = this.details;
    byId("picture-name").textContent = this.reading ? `Reading ${this.name}…` : this.file ? this.name : "No picture";
    byId("use-sample").hidden = this.key === SAMPLE;
  }
}
