// A control for every field of /transmit that has none of its own, in groups by the field's owner.

import { fieldControl, fieldLabel, inGroups, setPlaceholder, setValue } from "../controls.js";
import { byId, html } from "../dom.js";
import { compact } from "../format.js";

/** Fields that have a control of their own, or that the console sets itself. */
const NOT_SETTINGS = ["scheme", "profile", "channel", "snr_db", "crossover", "seed", "probe", "show_mask"];
const BUDGET = "Budget";

/** Where a scheme has its own choices for a field, it has its own control, whose key is as "text.codec". */
const keyOf = (scheme, name) => (name in scheme.own_schemas ? `${scheme.scheme}.${name}` : name);
const nameIn = (key) => key.split(".").at(-1);

export class Settings {
  #controls = new Map();
  #groups = [];

  constructor(catalogue) {
    this.catalogue = catalogue;
    const own = catalogue.schemes.flatMap((scheme) => Object.entries(scheme.own_schemas).map(([name, schema]) => [keyOf(scheme, name), schema]));
    this.schemas = { ...Object.fromEntries(own), ...catalogue.fields };
    const names = Object.keys(this.schemas).filter((name) => !NOT_SETTINGS.includes(name));
    const definesChannel = (name) => catalogue.channel_settings.includes(name);
    byId("channel-settings").append(...names.filter(definesChannel).map((name) => this.#offer(name)));
    for (const [title, members] of inGroups(names.filter((name) => !definesChannel(name)), this.schemas)) {
      const group = html("fieldset", {}, html("legend", {}, title), html("div", { class: "settings" }, members.map((name) => this.#offer(name))));
      byId(title === BUDGET ? "budget" : "settings").append(group);
      this.#groups.push(group);
    }
  }

  /** Those that the user filled in, whether or not a chosen scheme honours them. */
  get filled() {
    return Object.fromEntries([...this.#controls].map(([name, { value }]) => [name, value.trim()]).filter(([, value]) => value));
  }

  /** The same as this scheme sees them, by their fields' names. */
  filledFor(scheme) {
    const own = Object.entries(this.filled).filter(([key]) => key === keyOf(scheme, nameIn(key)));
    return Object.fromEntries(own.map(([key, value]) => [nameIn(key), value]));
  }

  has(key) {
    return this.#controls.has(key);
  }

  restore(state) {
    for (const [name, control] of this.#controls) setValue(control, state.get(name) ?? "");
  }

  clear() {
    for (const control of byId("settings").querySelectorAll("input, select")) control.value = "";
  }

  /** Shows the settings that one of the schemes honours on the channel, each with its default. */
  show(schemes, channel) {
    const { catalogue, filled } = this;
    const isBudget = (name) => this.schemas[name].group === BUDGET;
    const givenBudgets = Object.keys(filled).filter(isBudget);
    for (const [key, control] of this.#controls) {
      const name = nameIn(key);
      const users = schemes.filter((scheme) => scheme.fields.includes(name) && keyOf(scheme, name) === key && catalogue.applies(name, channel, filled));
      // One budget displaces the defaults of the others.
      const defaulting = users.filter(({ fields }) => !isBudget(name) || !givenBudgets.some((one) => fields.includes(one)));
      const value = catalogue.preset(filled)?.[name] ?? catalogue.defaultOf(name, defaulting);
      control.parentElement.hidden = !users.length;
      setPlaceholder(control, !defaulting.length ? "none" : value === null || value === "" ? "default" : compact(name, value));
    }
    for (const group of this.#groups) group.hidden = !group.querySelector(".settings > :not([hidden])");
    const given = [...byId("settings").querySelectorAll(".settings > :not([hidden]) > :is(input, select)")].filter(({ value }) => value.trim());
    byId("settings-count").textContent = given.length ? `${given.length} set` : "";
  }

  #offer(key) {
    const schema = this.schemas[key];
    const [control, suggestions] = fieldControl(schema);
    this.#controls.set(key, control);
    return html("div", {}, fieldLabel(nameIn(key), schema, control, key === nameIn(key)), control, suggestions, html("p", { class: "hint" }, schema.description));
  }
}
