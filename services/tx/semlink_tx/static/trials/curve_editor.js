// One curve of the trial form: its scheme, its name and its own settings.

import { nameOf } from "../catalogue.js";
import { setValue } from "../controls.js";
import { html, setText } from "../dom.js";
import { commonOf, defaultName, SCHEME_FIELDS, takenBy, trialSchemas } from "./draft.js";
import { FieldList } from "./field_list.js";

export class CurveEditor {
  #legend = html("legend");
  #name = html("input", { "aria-label": "Curve name", dir: "auto", maxlength: 120 });
  #note = html("p", { class: "hint" });

  constructor(catalogue, curve, { onCopy, onRemove }) {
    this.catalogue = catalogue;
    const names = catalogue.schemes.map(nameOf).sort();
    this.scheme = html("select", { "aria-label": "Scheme" }, names.map((name) => html("option", {}, name)), html("option", { value: "" }, "(as set for all curves)"));
    this.fields = new FieldList(trialSchemas(catalogue), false);
    setValue(this.scheme, curve.scheme);
    [this.#name.value, this.fields.values] = [curve.name, curve.fields];
    const button = (text, onclick) => Object.assign(html("button", { type: "button" }, text), { onclick });
    const head = html("div", { class: "actions" }, this.scheme, this.#name, button("Copy", onCopy), button("Remove", onRemove));
    this.element = html("fieldset", { class: "curve" }, this.#legend, head, this.fields.element, this.#note);
  }

  get curve() {
    return { name: this.#name.value.trim(), scheme: this.scheme.value, fields: this.fields.values };
  }

  /** `index` is its place among the draft's curves. */
  show(draft, index) {
    const { catalogue, curve } = this;
    const common = commonOf(draft);
    const everything = Object.fromEntries(Object.keys(this.fields.schemas).map((name) => [name, common[name] ?? "any"]));
    const offered = Object.keys(takenBy(catalogue, curve, everything));
    this.fields.offer(offered.filter((name) => name !== draft.x && !(curve.scheme && SCHEME_FIELDS.includes(name))));
    setText(this.#legend, `Curve ${index + 1}`);
    this.#name.placeholder = `Name: ${defaultName(curve) || "optional"}`;
    const taken = takenBy(catalogue, curve, common);
    const without = Object.keys(common).filter((name) => !(name in taken) || curve.fields[name] === "");
    setText(this.#note, without.length ? `It runs without ${without.join(", ")}.` : "");
  }
}
