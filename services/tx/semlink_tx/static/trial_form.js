// The form that starts a trial: the side panel's schemes and settings, swept over one field.

import { getJson } from "./api.js";
import { byId, firstFault, setOptions } from "./dom.js";
import { assignments, plural } from "./format.js";
import { isNumeric, nameOf } from "./setup.js";

const THE_PICTURE = "";
const SUGGESTIONS = { snr_db: "-10, -5, 0, 5, 10, 15", crossover: "0.01, 0.05, 0.1, 0.2", packet_loss: "0, 0.1, 0.2, 0.4" };
const NOT_SWEPT = ["scheme", "profile", "channel", "seed"];

export class TrialForm {
  #form = byId("trial-form");
  #swept = null;
  #busy = false;

  /** `conditions()` gives the Link page's SNR and crossover, which hold unless they are swept. */
  constructor(setup, conditions, onStarted) {
    Object.assign(this, { setup, conditions });
    setup.addEventListener("change", () => this.refresh());
    byId("sweep").addEventListener("change", () => this.refresh());
    byId("dataset-files").addEventListener("change", ({ target }) => {
      const files = [...target.files];
      target.value = "";
      this.#attempt("Uploading…", () => this.#offerUpload(files));
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#attempt("Starting…", async () => onStarted(await getJson("/trials", { json: await this.#specification() })));
    });
  }

  async loadDatasets() {
    const names = (await getJson("/datasets")).map(({ name }) => [name, name]);
    setOptions(byId("dataset"), [[THE_PICTURE, "The chosen picture"], ...names]);
  }

  refresh() {
    const { setup } = this;
    const { schemes, catalogue } = setup;
    const sweepable = Object.entries(catalogue.fields).filter(
      ([name, schema]) => !NOT_SWEPT.includes(name) && (schema.enum || isNumeric(schema)) && schemes.every((one) => setup.honours(one, name)),
    );
    setOptions(byId("sweep"), sweepable.map(([name]) => [name, name]));
    if (this.#swept !== byId("sweep").value) {
      this.#swept = byId("sweep").value;
      byId("sweep-values").value = SUGGESTIONS[this.#swept] ?? catalogue.fields[this.#swept].enum?.join(", ") ?? "";
    }
    byId("dataset-field").hidden = !schemes.some((one) => one.needs_image);
    byId("payload-bits-field").hidden = !schemes.some((one) => one.needs_payload);
    const constants = assignments({ channel: setup.channelName, ...this.#constants() });
    byId("trial-summary").textContent = `${schemes.map(nameOf).join(", ") || "No scheme is chosen"} · ${constants}`;
  }

  /** The fields that hold for every point. */
  #constants() {
    const { snr_db, crossover } = this.conditions();
    const fields = Object.entries({ snr_db, crossover, ...this.setup.settings });
    return Object.fromEntries(fields.filter(([name]) => name !== this.#swept && this.setup.channel.fields.includes(name)));
  }

  #values() {
    const words = byId("sweep-values").value.replaceAll("−", "-").split(/[\s,;]+/).filter(Boolean);
    if (!isNumeric(this.setup.catalogue.fields[this.#swept])) return words;
    const stray = words.find((word) => !Number.isFinite(Number(word)));
    if (stray) throw new Error(`Values: “${stray}” is not a number.`);
    return words.map(Number);
  }

  async #specification() {
    const { setup } = this;
    const fault = firstFault(this.#form, setup.form);
    if (fault) throw new Error(fault.message);
    if (!setup.schemes.length) throw new Error("Choose at least one scheme.");
    const constants = this.#constants();
    const payload = !byId("payload-bits-field").hidden && { payload_bits: byId("payload-bits").valueAsNumber };
    const series = setup.schemes.map((one) => ({
      name: nameOf(one),
      scheme: one.scheme,
      profile: one.profile,
      ...setup.honoured(one, constants),
      ...(one.takes_payload && payload),
    }));
    return {
      name: byId("trial-name").value.trim() || undefined,
      seed: byId("trial-seed").value ? byId("trial-seed").valueAsNumber : undefined,
      frames: byId("frames").valueAsNumber || undefined,
      fields: { channel: setup.channelName },
      series,
      grid: { [this.#swept]: this.#values() },
      x: this.#swept,
      dataset: await this.#dataset(),
    };
  }

  async #dataset() {
    if (byId("dataset-field").hidden) return undefined;
    if (byId("dataset").value !== THE_PICTURE) return byId("dataset").value;
    // Under a fixed name, the same picture is always the same upload.
    if (!this.setup.picture) throw new Error("Choose a picture or a data set.");
    return (await upload([new File([this.setup.picture.file], "picture.png")])).name;
  }

  async #offerUpload(files) {
    const { name, images, classes, skipped } = await upload(files);
    await this.loadDatasets();
    byId("dataset").value = name;
    const labelled = classes.length ? `, in the classes ${classes.join(", ")}` : "";
    return `Uploaded ${plural(images, "image")}${labelled}.${skipped.length ? ` Skipped: ${skipped.join(", ")}.` : ""}`;
  }

  /** Runs one action at a time. It may return a note to show. */
  async #attempt(doing, action) {
    if (this.#busy) return;
    const [note, error] = [byId("trial-note"), byId("trial-form-error")];
    [this.#busy, note.textContent, error.textContent] = [true, doing, ""];
    try {
      note.textContent = (await action()) ?? "";
    } catch (failure) {
      [note.textContent, error.textContent] = ["", failure.message];
      error.scrollIntoView({ block: "nearest" });
    }
    this.#busy = false;
  }
}

const upload = (files) => getJson("/datasets", { form: { files } });
