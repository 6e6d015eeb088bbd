// The side panel: the source, the schemes, the channel and their settings, all built from tx's catalogue.

import { byId, html, setChildren, setOptions } from "./dom.js";
import { plural } from "./format.js";
import { setUpPicture } from "./picture.js";

const FIRST_CHOICE = ["semantic tuned", "carrier tuned", "separate tuned"];
/** Fields that have a control of their own, or that the console sets itself. */
const NOT_SETTINGS = ["scheme", "profile", "channel", "snr_db", "crossover", "seed", "probe", "record", "show_mask"];
/** Settings that define their channel, and so stand beside it. */
const CHANNEL_SETTINGS = ["num_paths", "taps", "delay_spread_ns"];

export const nameOf = (scheme) => `${scheme.scheme} ${scheme.profile}`;

/** The limits of a field's schema, as the attributes of a number input. */
export const limitsOf = (schema) => ({ min: schema.minimum ?? schema.exclusiveMinimum, max: schema.maximum });

export const isNumeric = (schema) => ["integer", "number"].includes(schema.type);

/** Fires "change" whenever the user alters something. */
export class Setup extends EventTarget {
  form = byId("setup");
  picture = null;
  #boxes = new Map();
  #settings = new Map();

  constructor(catalogue) {
    super();
    this.catalogue = catalogue;
    this.#offerSchemes();
    this.#offerSettings();
    setOptions(byId("channel"), Object.keys(catalogue.channels).map((name) => [name, name]));
    byId("channel").value = catalogue.fields.channel.default;

    // The payload goes out as it is typed; a setting waits until it is complete.
    byId("payload").addEventListener("input", () => this.#changed());
    this.form.addEventListener("change", () => this.#changed());
    this.form.addEventListener("submit", (event) => event.preventDefault());
    byId("clear-settings").addEventListener("click", () => {
      for (const control of byId("settings").querySelectorAll("input, select")) control.value = "";
      this.#changed();
    });
    this.#changed();
  }

  loadPicture() {
    return setUpPicture((picture) => {
      this.picture = picture;
      this.#changed();
    });
  }

  get schemes() {
    return [...this.#boxes].filter(([, box]) => box.checked).map(([scheme]) => scheme);
  }

  get channelName() {
    return byId("channel").value;
  }

  get channel() {
    return this.catalogue.channels[this.channelName];
  }

  get payload() {
    return byId("payload").value;
  }

  /** The settings that the user filled in, and that some chosen scheme can use on this channel. */
  get settings() {
    const filled = [...this.#settings].filter(([name, control]) => control.value.trim() && this.#isUsed(name));
    return Object.fromEntries(
      filled.map(([name, control]) => [name, control.type === "number" ? control.valueAsNumber : control.value]),
    );
  }

  honours(scheme, field) {
    return scheme.fields.includes(field) && this.channel.fields.includes(field);
  }

  /** Those of `fields` that the scheme honours on the chosen channel. */
  honoured(scheme, fields) {
    return Object.fromEntries(Object.entries(fields).filter(([name]) => this.honours(scheme, name)));
  }

  #isUsed(field) {
    return this.schemes.some((scheme) => this.honours(scheme, field));
  }

  #offerSchemes() {
    const { schemes, fields } = this.catalogue;
    const rows = [...new Set(schemes.map((one) => one.scheme))].map((name) => {
      const profiles = fields.profile.enum.map((profile) => {
        const scheme = schemes.find((one) => one.scheme === name && one.profile === profile);
        if (!scheme) return html("span");
        const label = nameOf(scheme);
        const box = html("input", { type: "checkbox", "aria-label": label, checked: FIRST_CHOICE.includes(label) });
        this.#boxes.set(scheme, box);
        return html("label", { class: "check" }, box, profile);
      });
      const { summary } = schemes.find((one) => one.scheme === name && one.profile === "tuned") ?? schemes.find((one) => one.scheme === name);
      return html("div", { class: "scheme" }, html("b", {}, name), profiles, html("p", { class: "hint" }, summary));
    });
    setChildren(byId("schemes"), rows);
  }

  #offerSettings() {
    for (const [name, schema] of Object.entries(this.catalogue.fields)) {
      if (NOT_SETTINGS.includes(name)) continue;
      const attributes = { id: `setting-${name}`, title: schema.description };
      const numeric = isNumeric(schema) && { type: "number", step: schema.type === "number" && "any", ...limitsOf(schema) };
      const control = schema.enum
        ? html("select", attributes, html("option", { value: "" }), schema.enum.map((value) => html("option", {}, value)))
        : html("input", { ...attributes, ...numeric });
      this.#settings.set(name, control);
      const home = byId(CHANNEL_SETTINGS.includes(name) ? "channel-settings" : "settings");
      home.append(html("div", {}, html("label", { for: control.id }, name), control));
    }
  }

  /** What an empty setting stands for, if the chosen schemes agree on it. */
  #defaultOf(field) {
    const users = this.schemes.filter((scheme) => this.honours(scheme, field));
    const values = new Set(users.map((scheme) => scheme.defaults[field] ?? this.catalogue.fields[field].default));
    return values.size === 1 ? String([...values][0] ?? "default") : "by scheme";
  }

  #changed() {
    for (const [name, control] of this.#settings) {
      control.parentElement.hidden = !this.#isUsed(name);
      if (control.options) control.options[0].textContent = `(${this.#defaultOf(name)})`;
      else control.placeholder = this.#defaultOf(name);
    }
    const given = Object.keys(this.settings).filter((name) => !CHANNEL_SETTINGS.includes(name)).length;
    byId("settings-count").textContent = given ? `${given} set` : "";
    byId("payload-size").textContent = plural(8 * new Blob([this.payload]).size, "bit");
    this.dispatchEvent(new Event("change"));
  }
}
