// A few pictures as each curve received them, for a trial that has ended and kept them.

import { queryOf } from "../address.js";
import { getBlob } from "../api.js";
import { byId, html } from "../dom.js";
import { dataUrl, save } from "../files.js";
import { offerPlaces, Slot } from "./parts.js";
import { isFinal, pathOf } from "./state.js";

export class ExamplesView {
  #slot = new Slot(byId("examples-figure"), "Drawing…");
  #shown = null;

  show({ trials: [trial], exports }, wanted) {
    byId("examples").hidden = !exports.examples.length || !isFinal(trial);
    if (byId("examples").hidden) return this.#slot.clear();
    this.#shown = { id: trial.id, x: offerPlaces(byId("examples-at"), trial.results.x, exports.examples, wanted) };
    this.#slot.fill([this.#shown, trial.progress], async () =>
      html("img", { src: await dataUrl(await this.#figure("png")), alt: "A row for each picture: the original, and what each curve received, with its scores" }),
    );
  }

  async savePdf() {
    const { id } = this.#shown;
    save(await this.#figure("pdf"), `${id}-examples.pdf`);
  }

  #figure(format) {
    const { id, x } = this.#shown;
    return getBlob(`${pathOf(id)}/examples.${format}${queryOf({ x })}`);
  }
}
