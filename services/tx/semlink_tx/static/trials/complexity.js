// Each curve's parameters, multiply-adds and time. tx measures them only when asked, as that takes seconds a curve.

import { queryOf } from "../address.js";
import { getJson } from "../api.js";
import { byId, html, table } from "../dom.js";
import { save } from "../files.js";
import { hint, offerPlaces, scroller, Slot } from "./parts.js";
import { pathOf } from "./state.js";

export class ComplexityView {
  #slot = new Slot(byId("complexity-table"), "Measuring…");
  #id = null;
  #turns = 0;
  #measuring = false;

  constructor() {
    byId("complexity-measure").addEventListener("click", () => this.#measure());
  }

  show({ trials: [trial], exports }) {
    const isSame = trial?.id === this.#id;
    if (!isSame) this.#slot.clear();
    this.#id = trial?.id;
    if (trial) offerPlaces(byId("complexity-at"), trial.results.x, exports.places, isSame && byId("complexity-at").value);
  }

  /** Times differ from run to run, so the file is that of the table on show. */
  async #measure() {
    if (this.#measuring) return;
    const id = this.#id;
    this.#measuring = byId("complexity-measure").ariaBusy = true;
    await this.#slot.fill(++this.#turns, async () => {
      const found = await getJson(`${pathOf(id)}/complexity${queryOf({ at: byId("complexity-at").value })}`, { method: "POST" });
      const [titles, ...rows] = found.table;
      const button = Object.assign(html("button", { class: "small" }, "Complexity as LaTeX"), { onclick: () => save(found.latex, `${id}-complexity.tex`) });
      return [scroller("Complexity of each curve", table(titles, rows)), hint(found.remarks.join(" ")), html("p", {}, button)];
    });
    this.#measuring = byId("complexity-measure").ariaBusy = false;
  }
}
