// What to send, and how: the source, the schemes, the channel and their settings, all built from tx's catalogue.

import { nameOf } from "../catalogue.js";
import { choiceText, explanationOf, limitsOf } from "../controls.js";
import { byId, html, setChildren, setOptions, setText } from "../dom.js";
import { SAMPLE } from "./chosen_file.js";
import { Clip } from "./clip.js";
import { Payload } from "./payload.js";
import { Picture } from "./picture.js";
import { Sentence } from "./sentence.js";
import { Settings } from "./settings.js";

const FIRST_CHOICE = ["semantic tuned", "carrier tuned", "separate tuned"];
const NO_SCHEME = "none";
/** The keys of an address that are no fields of /transmit. */
const OWN_KEYS = ["picture", "payload", "sentence", "clip", "sent"];

/** Fires "change" whenever something is altered. */
export class Setup extends EventTarget {
  forms = [byId("bar"), byId("setup")];
  #boxes = new Map();
  #presetChannel = null;
  #conditions = [...byId("bar").querySelectorAll("[name]")];

  constructor(catalogue) {
    super();
    const changed = () => this.changed();
    this.catalogue = catalogue;
    this.picture = new Picture(catalogue.limits.image_bytes, changed);
    this.payload = new Payload(catalogue.limits.payload_bytes, changed);
    this.sentence = new Sentence(changed);
    this.clip = new Clip(catalogue.limits.audio_bytes, changed);
    this.settings = new Settings(catalogue);
    this.#offerSchemes();
    for (const box of byId("bar").querySelectorAll(".dial [name]")) Object.assign(box, limitsOf(catalogue.fields[box.name]));

    byId("setup").addEventListener("change", changed);
    byId("setup").addEventListener("submit", (event) => event.preventDefault());
    byId("clear-settings").addEventListener("click", () => {
      this.settings.clear();
      changed();
    });
  }

  get schemes() {
    return [...this.#boxes].filter(([, box]) => box.checked).map(([scheme]) => scheme);
  }

  get channel() {
    return byId("channel").value;
  }

  /** The SNR, the crossover and the seed, as typed. */
  get conditions() {
    return Object.fromEntries(this.#conditions.map(({ name, value }) => [name, value]));
  }

  /** The name of a file that is still being read. */
  get reading() {
    return [this.picture, this.clip, this.payload.reading && this.payload.chosen].find((one) => one.reading)?.name ?? null;
  }

  /** Everything, for the page's address. */
  get state() {
    return {
      scheme: this.schemes.length ? this.schemes.map(nameOf) : NO_SCHEME,
      channel: this.channel,
      ...this.conditions,
      ...this.settings.filled,
      picture: this.picture.key,
      ...this.payload.state,
      ...this.sentence.state,
      ...this.clip.state,
    };
  }

  restore(state) {
    const { catalogue } = this;
    const names = state.has("scheme") ? state.getAll("scheme") : FIRST_CHOICE;
    this.settings.restore(state);
    this.#presetChannel = this.#defaultChannel;
    const channel = state.get("channel") ?? this.#presetChannel;
    for (const [scheme, box] of this.#boxes) box.checked = names.includes(nameOf(scheme));
    byId("channel").value = this.#offerChannels().includes(channel) ? channel : this.#presetChannel;
    for (const box of this.#conditions) box.value = state.get(box.name) ?? box.defaultValue;
    this.payload.restore(state);
    this.sentence.restore(state);
    this.clip.restore(state.get("clip") ?? SAMPLE);
    this.picture.restore(state.get("picture") ?? SAMPLE);
    const unknown = [
      ...names.filter((name) => name !== NO_SCHEME && !catalogue.scheme(name)),
      ...[channel].filter((name) => name !== this.channel),
      ...[...state.keys()].filter((key) => !Object.hasOwn(catalogue.fields, key) && !this.settings.has(key) && !OWN_KEYS.includes(key)),
    ];
    setText(byId("address-error"), unknown.length ? `Left out of this address, as this stack has none: ${unknown.join(", ")}.` : "");
    this.changed();
  }

  /** Those of `fields` that the scheme honours on the chosen channel. */
  honoured(scheme, fields) {
    return this.catalogue.honoured(scheme, this.channel, fields, this.settings.filled);
  }

  changed() {
    this.#followDefaultChannel();
    setText(byId("channel-summary"), explanationOf(this.catalogue.fields.channel, this.channel).summary);
    this.settings.show(this.schemes, this.channel);
    this.payload.show();
    setText(byId("sentence-use"), this.#useOf("text"));
    setText(byId("clip-use"), this.#useOf("audio"));
    for (const dial of byId("bar").querySelectorAll(".dial")) {
      const [slider, box] = dial.querySelectorAll("input");
      dial.hidden = !this.catalogue.applies(box.name, this.channel, this.settings.filled);
      if (box.validity.valid) slider.value = box.value;
    }
    this.dispatchEvent(new Event("change"));
  }

  /** Which of the chosen schemes send this kind of source, or else which one would. */
  #useOf(kind) {
    const senders = (schemes) => [...new Set(schemes.filter(({ source_kind }) => source_kind === kind).map(({ scheme }) => scheme))];
    const [chosen, [first]] = [senders(this.schemes), senders(this.catalogue.schemes)];
    return chosen.length ? `sent by ${chosen.join(", ")}` : first ? `to send it, tick “${first}” below` : "";
  }

  get #defaultChannel() {
    return (this.catalogue.preset(this.settings.filled) ?? this.catalogue.preset()).channel;
  }

  /** A channel that was the default changes with the default, and so does one that is no longer allowed. */
  #followDefaultChannel() {
    const before = this.channel;
    if (!this.#offerChannels().includes(before) || before === this.#presetChannel) byId("channel").value = this.#defaultChannel;
    this.#presetChannel = this.#defaultChannel;
  }

  #offerChannels() {
    const names = this.catalogue.channelsUnder(this.settings.filled);
    setOptions(byId("channel"), names.map((name) => [name, choiceText(this.catalogue.fields.channel, name)]));
    return names;
  }

  #offerSchemes() {
    const rows = [...Map.groupBy(this.catalogue.schemes, ({ scheme }) => scheme)].map(([name, variants]) => {
      const order = this.catalogue.fields.profile.enum;
      variants.sort((a, b) => order.indexOf(a.profile) - order.indexOf(b.profile));
      const profiles = variants.map((scheme) => {
        this.#boxes.set(scheme, html("input", { type: "checkbox", "aria-label": nameOf(scheme) }));
        return html("label", { class: "check", title: scheme.summary }, this.#boxes.get(scheme), scheme.profile);
      });
      return html("div", { class: "scheme" }, html("b", {}, name), html("div", {}, profiles), html("p", { class: "hint" }, variants[0].summary));
    });
    setChildren(byId("schemes"), rows);
  }
}
