// Settings that the user adds and removes one by one.

import { fieldControl, inGroups, setValue } from "../controls.js";
import { breakable, html, setChildren } from "../dom.js";

/** Its element fires "change" when a setting is added, altered or removed. */
export class FieldList {
  #rows = new Map();
  #adder = html("select", { class: "adder", "aria-label": "Add a setting" });
  #offered = null;
  element = html("div", { class: "field-list" }, this.#adder);

  /** With `several`, a setting may have a list of values. */
  constructor(schemas, several) {
    Object.assign(this, { schemas, several });
    this.#adder.addEventListener("change", () => {
      if (this.#adder.value) this.add(this.#adder.value, "").focus();
    });
  }

  get values() {
    return Object.fromEntries([...this.#rows].map(([name, { control }]) => [name, control.value.trim()]));
  }

  set values(values) {
    for (const name of [...this.#rows.keys()]) this.remove(name);
    for (const [name, value] of Object.entries(values)) this.add(name, value);
  }

  has(name) {
    return this.#rows.has(name);
  }

  add(name, value) {
    const [control, suggestions] = fieldControl(this.schemas[name] ?? {}, {}, this.several);
    const remover = html("button", { type: "button", class: "remove", "aria-label": `Remove ${name}` }, "×");
    const row = html("div", {}, html("label", { for: control.id, title: control.title }, breakable(name)), control, suggestions, remover);
    remover.addEventListener("click", () => {
      this.remove(name);
      this.#adder.focus();
      this.element.dispatchEvent(new Event("change", { bubbles: true }));
    });
    // A number box would drop text that it cannot read, such as a copied minus sign.
    setValue(control, control.type === "number" ? value.replace(/[−–]/g, "-") : value);
    this.#rows.set(name, { row, control });
    this.#adder.before(row);
    return control;
  }

  remove(name) {
    this.#rows.get(name)?.row.remove();
    this.#rows.delete(name);
  }

  /** The fields that may be added. */
  offer(names) {
    const left = names.filter((name) => !this.has(name));
    if (String(left) === this.#offered) return;
    this.#offered = String(left);
    setChildren(this.#adder, html("option", { value: "" }, "Add a setting…"), fieldOptions(left, this.schemas));
  }
}

export const fieldOptions = (names, schemas) =>
  inGroups(names, schemas).map(([label, members]) =>
    html("optgroup", { label }, members.map((name) => html("option", { title: schemas[name].description }, name))),
  );
