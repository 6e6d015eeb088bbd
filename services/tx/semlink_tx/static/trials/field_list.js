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

  /** A setting that is there already is replaced. */
  add(name, value) {
    const schema = this.schemas[name] ?? {};
    const isChoice = schema.enum?.length > 1 && (value === "" || schema.enum.includes(value));
    const [control, suggestions] = fieldControl(schema, {}, this.several && !isChoice);
    if (this.several && isChoice) {
      const several = control.appendChild(html("option", {}, "several…"));
      control.addEventListener("change", () => {
        if (!several.selected) return;
        this.add(name, schema.enum.slice(0, 2).join(", ")).select();
        this.#changed();
      });
    }
    const remover = html("button", { type: "button", class: "remove", "aria-label": `Remove ${name}` }, "×");
    const row = html("div", {}, html("label", { for: control.id, title: control.title }, breakable(name)), control, suggestions, remover);
    remover.addEventListener("click", () => {
      this.remove(name);
      this.#adder.focus();
      this.#changed();
    });
    setValue(control, value);
    (this.#rows.get(name)?.row ?? this.#adder).before(row);
    this.#rows.get(name)?.row.remove();
    this.#rows.set(name, { row, control });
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

  #changed() {
    this.element.dispatchEvent(new Event("change", { bubbles: true }));
  }
}

export const fieldOptions = (names, schemas) =>
  inGroups(names, schemas).map(([label, members]) =>
    html("optgroup", { label }, members.map((name) => html("option", { title: schemas[name].description }, name))),
  );
