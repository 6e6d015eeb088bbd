// The Link page: sends the source once for each chosen scheme, and again whenever something changes.

import { writeState } from "../address.js";
import { nameOf } from "../catalogue.js";
import { byId, firstFault, html, setChildren, setText } from "../dom.js";
import { isTrue } from "../format.js";
import { Card } from "./card.js";
import { releaseClips } from "./clip_arrival.js";
import { Gallery } from "./gallery.js";
import { differences, outcome } from "./outcome.js";
import { offerDecoding } from "./recording.js";
import { Runner } from "./runner.js";
import { Setup } from "./setup.js";
import { jobFor, transmit } from "./transmission.js";

const DOWNLOAD_RETRY_MS = 1000;

export class LinkPage {
  #cards = new Map();
  #gallery = new Gallery();
  #runner = new Runner((job) => this.#send(job), (pending) => this.#report(pending));
  #isOpen = false;
  #started = false;
  #presses = 0;
  #fault = null;

  constructor(catalogue) {
    this.setup = new Setup(catalogue);
    this.setup.addEventListener("change", () => this.#changed());
    offerDecoding();
    for (const dial of byId("bar").querySelectorAll(".dial")) this.#connect(dial);
    byId("seed").addEventListener("change", () => this.#changed());
    byId("new-seed").addEventListener("click", () => {
      byId("seed").value = crypto.getRandomValues(new Uint32Array(1))[0] % 1_000_000;
      this.#start();
    });
    byId("bar").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#presses++;
      this.#start();
      if (this.#fault?.control) {
        this.#fault.control.closest("details")?.setAttribute("open", "");
        this.#fault.control.focus();
      } else if (byId("results").getBoundingClientRect().top > innerHeight / 2) {
        byId("results").scrollIntoView();
      }
    });
  }

  open(state) {
    this.setup.restore(state);
    this.#started ||= state.has("sent");
    this.#isOpen = true;
    this.#changed();
  }

  close() {
    this.#isOpen = false;
    this.#runner.want([]);
  }

  #start() {
    this.#started = true;
    this.setup.changed();
  }

  #changed() {
    if (!this.#isOpen) return;
    writeState("link", { ...this.setup.state, sent: this.#started && 1 });
    this.#refresh();
  }

  /** The address waits until a drag ends, as browsers limit how often it may change. */
  #connect(dial) {
    const [slider, box] = dial.querySelectorAll("input");
    slider.addEventListener("input", () => {
      [box.value, this.#started] = [slider.value, true];
      this.#refresh();
    });
    dial.addEventListener("change", () => this.#start());
  }

  #refresh() {
    const { setup } = this;
    if (!this.#started) return;
    this.#fault = setup.schemes.length ? firstFault(...setup.forms) : { message: "Choose at least one scheme." };
    const names = setup.schemes.map(nameOf);
    if (String(names) !== String([...this.#cards.keys()])) {
      for (const [name, card] of this.#cards) if (!names.includes(name)) releaseClips(card.element);
      this.#cards = new Map(setup.schemes.map((one) => [nameOf(one), this.#cards.get(nameOf(one)) ?? new Card(one, setup.catalogue)]));
      setChildren(byId("cards"), [...this.#cards.values()].map((card) => card.element));
    }
    byId("welcome").hidden = names.length > 0;
    const jobs = this.#fault || setup.reading ? [] : setup.schemes.map((scheme) => jobFor(setup, scheme));
    const keyOf = (job, card) => [job.key, card.id, card.polls, this.#presses].join();
    this.#runner.want(jobs.map((job) => ({ ...job, key: keyOf(job, this.#cards.get(job.name)) })));
  }

  async #send(job) {
    const card = this.#cards.get(job.name);
    try {
      card.show(await transmit(job));
    } catch (error) {
      if (error.downloading) this.#awaitDownload(card, error.message);
      else card.showError(error.message);
    }
  }

  /** The other schemes are sent meanwhile. */
  #awaitDownload(card, progress) {
    card.showDownload(progress);
    clearTimeout(card.pollTimer);
    card.pollTimer = setTimeout(() => {
      card.polls += card.download ? 1 : 0;
      if (this.#isOpen) this.#refresh();
    }, DOWNLOAD_RETRY_MS);
  }

  /** The bar is always in view, so it repeats the first error, or what went wrong, from cards that may not be. */
  #report(pending) {
    if (!this.#isOpen) return;
    const { reading } = this.setup;
    const busy = reading ? [...this.#cards.keys()] : pending.map((job) => job.name);
    const results = new Map([...this.#cards].filter(([, card]) => card.result).map(([name, card]) => [name, card.result]));
    const replies = [...results].map(([name, { reply }]) => [name, reply]);
    for (const [name, card] of this.#cards) card.element.ariaBusy = busy.includes(name) || Boolean(card.download);
    byId("results").classList.toggle("outdated", Boolean(this.#fault));
    this.#gallery.show(results, busy);
    const countsPilots = [...results.values()].some(({ job }) => isTrue(job.settings.count_pilots));
    setChildren(byId("differences"), differences(replies, countsPilots).map((line) => html("p", {}, line)));

    const [name, card] = [...this.#cards].find(([name, card]) => card.error && !busy.includes(name)) ?? [];
    const problem = this.#fault?.message ?? (card && `${name}: ${card.error}`);
    const news = [...results].flatMap(([name, result]) => {
      const { news: own } = outcome(result);
      return own ? [`${name} ${own}`] : [];
    });
    const awaited = reading ?? ([...this.#cards.values()].some((one) => one.download) && "a model to download");
    const progress = awaited ? `Waiting for ${awaited}…` : busy.length > 0 && `Sending ${busy.join(", ")}…`;
    setText(byId("status"), problem || progress || `Up to date. ${news.length ? news.join("; ") : "Nothing failed"}.`);
    byId("status").classList.toggle("problem", Boolean(problem || (!progress && news.length)));
  }
}
