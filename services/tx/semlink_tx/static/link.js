// The Link page: sends the source once for each chosen scheme, and again whenever something changes.

import { getJson } from "./api.js";
import { Card } from "./card.js";
import { byId, firstFault, setChildren, setText } from "./dom.js";
import { Runner } from "./runner.js";
import { limitsOf, nameOf } from "./setup.js";

export class LinkPage {
  #bar = byId("bar");
  #cards = new Map();
  #runner = new Runner((job) => this.#send(job), (pending) => this.#report(pending));
  #started = false;
  #presses = 0;
  #fault = null;

  constructor(setup) {
    this.setup = setup;
    for (const dial of this.#bar.querySelectorAll(".dial")) this.#connect(dial);
    setup.addEventListener("change", () => this.refresh());
    byId("seed").addEventListener("change", () => this.refresh());
    byId("new-seed").addEventListener("click", () => {
      byId("seed").value = crypto.getRandomValues(new Uint32Array(1))[0] % 1_000_000;
      this.#start();
    });
    this.#bar.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#presses++;
      this.#start();
      if (this.#fault?.control) {
        this.#fault.control.closest("details")?.setAttribute("open", "");
        this.#fault.control.focus();
      } else if (byId("cards").getBoundingClientRect().top > innerHeight / 2) {
        byId("cards").scrollIntoView();
      }
    });
  }

  /** The SNR, the crossover and the seed, as typed. */
  get conditions() {
    return Object.fromEntries(new FormData(this.#bar));
  }

  refresh() {
    const { setup } = this;
    for (const dial of this.#bar.querySelectorAll(".dial")) dial.hidden = !setup.channel.fields.includes(dial.dataset.field);
    if (!this.#started) return;
    if (byId("link-page").hidden) return this.#runner.want([]);
    this.#fault = setup.schemes.length ? firstFault(this.#bar, setup.form) : { message: "Choose at least one scheme." };
    if (this.#fault?.control) return this.#runner.want([]);
    const names = setup.schemes.map(nameOf);
    if (String(names) !== String([...this.#cards.keys()])) {
      this.#cards = new Map(setup.schemes.map((one) => [nameOf(one), this.#cards.get(nameOf(one)) ?? new Card(one)]));
      setChildren(byId("cards"), [...this.#cards.values()].map((card) => card.element));
    }
    byId("welcome").hidden = names.length > 0;
    this.#runner.want(setup.schemes.map((scheme) => this.#jobFor(scheme)));
  }

  #start() {
    this.#started = true;
    this.refresh();
  }

  #connect(dial) {
    const [slider, box] = dial.querySelectorAll("input");
    Object.assign(box, limitsOf(this.setup.catalogue.fields[box.name]));
    slider.addEventListener("input", () => {
      box.value = slider.value;
      this.#start();
    });
    box.addEventListener("change", () => {
      if (box.validity.valid) slider.value = box.value;
      this.#start();
    });
  }

  #jobFor(scheme) {
    const { setup } = this;
    const settings = setup.honoured(scheme, setup.settings);
    const fields = {
      scheme: scheme.scheme,
      profile: scheme.profile,
      channel: setup.channelName,
      ...setup.honoured(scheme, { ...this.conditions, probe: true, show_mask: true }),
      ...settings,
    };
    const picture = scheme.needs_image ? setup.picture : null;
    const text = scheme.takes_payload ? setup.payload : "";
    const card = this.#cards.get(nameOf(scheme));
    const key = JSON.stringify([fields, picture?.id, text, card.id, this.#presses]);
    return { name: nameOf(scheme), key, card, fields, settings, picture, text, obstacle: this.#obstacle(scheme) };
  }

  #obstacle(scheme) {
    const { channel, channelName, picture, payload } = this.setup;
    if (scheme.radio_only && !channel.waveform) return `This scheme needs a waveform, and ${channelName} has none.`;
    if (scheme.needs_image && !picture) return "This scheme needs a picture.";
    if (scheme.needs_payload && !payload) return "This scheme needs a payload: type one.";
    return null;
  }

  async #send(job) {
    if (job.obstacle) return job.card.showError(job.obstacle);
    // As a file, the text keeps its line ends, which a form would turn into CRLF.
    const form = { ...job.fields, image: job.picture?.file, payload: job.text ? new Blob([job.text]) : null };
    try {
      const reply = await getJson("/transmit", { form });
      job.card.show(job, reply, await job.picture?.square(reply.image?.width));
    } catch (error) {
      job.card.showError(error.message);
    }
  }

  /** The bar is always in view, so it repeats the first error from cards that may not be. */
  #report(pending) {
    const waiting = pending.map((job) => job.name);
    for (const [name, card] of this.#cards) card.element.ariaBusy = waiting.includes(name);
    const [name, card] = [...this.#cards].find(([name, card]) => card.error && !waiting.includes(name)) ?? [];
    const problem = this.#fault?.message ?? (card && `${name}: ${card.error}`);
    const lost = [...this.#cards].filter(([, one]) => one.failed).map(([name]) => name);
    const summary = lost.length ? `Up to date. Failed: ${lost.join(", ")}.` : "Up to date. Nothing failed.";
    setText(byId("status"), problem ?? (waiting.length ? `Sending ${waiting[0]}…` : summary));
    byId("status").classList.toggle("problem", Boolean(problem));
  }
}
