// One curve of the trial form: its scheme, its name and its own settings.

import { nameOf } from "../catalogue.js";
import { setValue } from "../controls.js";
import { html, setText } from "../dom.js";
import { assignments } from "../format.js";
import { commonOf, defaultName, SCHEME_FIELDS, takenBy, trialSchemas } from "./draft.js";
import { FieldList } from "./field_list.js";

const CODING = "Coding";

export class CurveEditor {
  #legend = html("legend");
  #name = html("input", { "aria-label": "Curve name", dir: "auto", maxlength: 120 });
  #note = html("p", { class: "hint" });

  constructor(catalogue, curve, { onCopy, onRemove }) {
    this.catalogue = catalogue;
    const names = catalogue.schemes.map(nameOf).sort();
    this.scheme = html("select", { "aria-label": "Scheme" }, names.map((name) => html("option", {}, name)), html("option", { value: "" }, "(as set for all curves)"));
    this.fields = new FieldList(trialSchemas(catalogue, catalogue.scheme(curve.scheme)), false);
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
    this.fields.useSchemas(trialSchemas(this.catalogue, this.catalogue.scheme(this.scheme.value)));
    const { catalogue, curve } = this;
    const common = commonOf(draft);
    const everything = Object.fromEntries(Object.keys(this.fields.schemas).map((name) => [name, common[name] ?? (catalogue.decides(name) ? "" : "any")]));
    const offered = Object.keys(takenBy(catalogue, curve, everything));
    this.fields.offer(offered.filter((name) => name !== draft.x && !(curve.scheme && SCHEME_FIELDS.includes(name))));
    setText(this.#legend, `Curve ${index + 1}`);
    this.#name.placeholder = `Name: ${defaultName(curve) || "optional"}`;
    const taken = takenBy(catalogue, curve, common);
    const without = Object.keys(common).filter((name) => !(name in taken) || curve.fields[name] === "");
    const notes = [without.length > 0 && `It runs without ${without.join(", ")}.`, this.#codingDefaults(offered, { ...taken, ...curve.fields })];
    setText(this.#note, notes.filter(Boolean).join(" "));
  }

  /** Retries and adaptation shape a curve more than most of what the user sets, so they never go unsaid. */
  #codingDefaults(offered, given) {
    const defaults = Object.entries(this.catalogue.scheme(this.curve.scheme)?.defaults ?? {});
    const used = defaults.filter(([name, value]) => value !== null && offered.includes(name) && !given[name] && this.fields.schemas[name].group === CODING);
    return used.length > 0 && `By default, ${assignments(Object.fromEntries(used))}.`;
  }
}
