// Settings that the user adds and removes one by one.

import { wordsOf } from "../catalogue.js";
import { explanationOf, fieldControl, fieldLabel, inGroups, setValue } from "../controls.js";
import { html, setChildren, setText } from "../dom.js";

/** Its element fires "change" when a setting is added, altered or removed. */
export class FieldList {
  #rows = new Map();
  #adder = html("select", { class: "adder", "aria-label": "Add a setting" });
  #offered = null;
  #confirm = html("button", { type: "button", hidden: true }, "Add");
  #footer = html("div", { class: "joined" }, this.#adder, this.#confirm);
  element = html("div", { class: "field-list" }, this.#footer);

  /** With `several`, a setting may have a list of values. */
  constructor(schemas, several) {
    Object.assign(this, { schemas, several });
    this.#connectAdder();
  }

  get values() {
    return Object.fromEntries([...this.#rows].map(([name, { control }]) => [name, control.value.trim()]));
  }

  set values(values) {
    for (const name of [...this.#rows.keys()]) this.remove(name);
    for (const [name, value] of Object.entries(values)) this.add(name, value);
  }

  /** A setting whose schema changes gets a new control. It loses a value that only the old schema offered. */
  useSchemas(schemas) {
    const before = this.schemas;
    const changed = Object.keys(schemas).filter((name) => schemas[name] !== before[name]);
    if (!changed.length) return;
    [this.schemas, this.#offered] = [schemas, null];
    for (const name of changed.filter((one) => this.has(one))) {
      const value = this.values[name];
      const isForeign = (word) => before[name].enum?.includes(word) && !schemas[name].enum?.includes(word);
      this.add(name, wordsOf(value).some(isForeign) ? "" : value);
    }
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
    const summary = html("p", { class: "hint" });
    const explain = () => setText(summary, explanationOf(schema, control.value).summary ?? "");
    const row = html("div", { class: "setting" }, fieldLabel(name, schema, control), control, suggestions, remover, summary);
    control.addEventListener("change", explain);
    remover.addEventListener("click", () => {
      this.remove(name);
      this.#adder.focus();
      this.#changed();
    });
    setValue(control, value);
    explain();
    (this.#rows.get(name)?.row ?? this.#footer).before(row);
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
    this.#confirm.hidden = true;
  }

  /** A closed menu changes at every letter or arrow, so what is reached by keys waits for Enter or the button. */
  #connectAdder() {
    let byKey = false;
    const addChosen = () => {
      const control = this.add(this.#adder.value, "");
      this.#changed();
      control.focus();
    };
    for (const type of ["keydown", "keypress"]) {
      this.#adder.addEventListener(type, (event) => {
        if (event.key === "Enter" && this.#adder.value) {
          event.preventDefault();
          return addChosen();
        }
        byKey = true;
        setTimeout(() => (byKey = false));
      });
    }
    this.#adder.addEventListener("change", () => {
      this.#confirm.hidden = !this.#adder.value;
      if (this.#adder.value && !byKey) addChosen();
    });
    this.#confirm.addEventListener("click", addChosen);
  }

  #changed() {
    this.element.dispatchEvent(new Event("change", { bubbles: true }));
  }
}

/** The name comes first, so that typing it finds it. */
const optionText = (name, { title }) => (title.toLowerCase() === name.replaceAll("_", " ") ? name : `${name} · ${title}`);

export const fieldOptions = (names, schemas) =>
  inGroups(names, schemas).map(([label, members]) =>
    html("optgroup", { label }, members.map((name) => html("option", { value: name, title: schemas[name].description }, optionText(name, schemas[name])))),
  );
