// The Trials page: the form, the trial being watched, and the list of them all. Its address says what is on show.

import { queryOf, writeState } from "../address.js";
import { call, getBlob, getJson } from "../api.js";
import { byId, setText } from "../dom.js";
import { save } from "../files.js";
import { ComplexityView } from "./complexity.js";
import { draftOf } from "./draft.js";
import { ExamplesView } from "./examples.js";
import { TrialForm } from "./form.js";
import { GainsView } from "./gains.js";
import { fetchPage, History } from "./history.js";
import { isFinal, pathOf, titleOf } from "./state.js";
import { TrialView } from "./view.js";

const POLL_MS = 700;
const NO_EXPORTS = { places: [], items: false, kept: false, examples: [] };
const NOTHING = { trials: [], offered: [], exports: NO_EXPORTS };
const PLAIN_PLOT = { metric: null, against: null, baseline: null, anchor: null, at: null, with: [], quoted: [] };

export class TrialsPage {
  #choice = { trial: null, page: 1, intervals: null, ...PLAIN_PLOT };
  #shown = NOTHING;
  #polls = 0;
  #timer = null;

  constructor(catalogue, setup) {
    this.catalogue = catalogue;
    this.form = new TrialForm(catalogue, setup, { onChange: () => this.#remember(), onStarted: ({ id }) => this.#watch(id, 1) });
    this.view = new TrialView(catalogue, this.form.datasets, (key, value) => this.#toggle(key, value));
    this.gains = new GainsView(catalogue);
    this.examples = new ExamplesView();
    this.complexity = new ComplexityView();
    this.history = new History({
      onWatch: (id) => this.#watch(id, this.#choice.page),
      onCompare: (id) => this.#compare(id),
      onTurn: (pages) => this.#choose({ page: Math.max(1, this.#choice.page + pages) }),
    });
    byId("metric").addEventListener("change", ({ target }) => this.#choose({ metric: target.value }));
    byId("against").addEventListener("change", ({ target }) => this.#choose({ against: target.value }));
    byId("baseline").addEventListener("change", ({ target }) => this.#choose({ baseline: target.value }));
    byId("anchor").addEventListener("change", ({ target }) => this.#choose({ anchor: target.value }));
    byId("examples-at").addEventListener("change", ({ target }) => this.#choose({ at: target.value }));
    byId("intervals").addEventListener("change", ({ target }) => this.#choose({ intervals: target.checked ? null : "false" }));
    byId("quoted").addEventListener("change", ({ target: { value } }) =>
      this.#choose({ against: this.view.axisFor(value), quoted: [...new Set([...this.#choice.quoted, value])] }),
    );
    this.#onClick(byId("examples-pdf"), () => this.examples.savePdf());
    this.#onClick(byId("trial-cancel"), ({ id }) => call(`${pathOf(id)}/cancel`, { method: "POST" }));
    this.#onClick(byId("trial-resume"), ({ id }) => call(`${pathOf(id)}/resume`, { method: "POST" }));
    this.#onClick(byId("trial-delete"), (trial) => this.#delete(trial));
    this.#onClick(byId("trial-again"), async (trial) => {
      const draft = draftOf(catalogue, await getJson(pathOf(trial.id)));
      this.form.offer(draft, `This is “${titleOf(trial)}”, with its seed. Change what you like, and start it.`);
    });
    for (const button of byId("downloads").children) this.#onClick(button, (trial) => this.#download(trial, button.dataset));
  }

  async open(state) {
    const page = Math.min(Math.max(1, parseInt(state.get("page")) || 1), 1e6);
    const choice = Object.fromEntries(["trial", "metric", "against", "baseline", "anchor", "at", "intervals"].map((key) => [key, state.get(key)]));
    try {
      this.form.draft = JSON.parse(state.get("form") ?? "{}");
    } catch {
      this.form.draft = {};
      setText(byId("trial-form-error"), "The form in this address is damaged, so this is a new one.");
    }
    if (choice.trial !== this.#choice.trial) this.#show(NOTHING);
    this.#choose({ ...choice, page, with: state.getAll("with"), quoted: state.getAll("quoted") });
    await this.form.datasets.load().catch((error) => setText(byId("trial-form-error"), error.message));
    this.form.show();
    this.#show(this.#shown);
  }

  close() {
    clearTimeout(this.#timer);
    this.#polls++;
  }

  #remember() {
    const [{ page, ...choice }, form] = [this.#choice, JSON.stringify(this.form.draft)];
    writeState("trials", { ...choice, page: page > 1 && page, form: form !== this.form.blank && form });
  }

  #choose(changes) {
    Object.assign(this.#choice, changes);
    this.#remember();
    this.#show(this.#shown);
    return this.#poll();
  }

  #toggle(key, value) {
    const values = this.#choice[key];
    setText(byId("trial-error"), "");
    return this.#choose({ [key]: values.includes(value) ? values.filter((one) => one !== value) : [...values, value] });
  }

  async #compare(id) {
    const [others, most] = [this.#choice.with, this.catalogue.limits.compared_trials];
    if (!others.includes(id) && others.length + 1 >= most) {
      setText(byId("trial-error"), `A plot holds up to ${most} trials.`);
    } else {
      this.#choice.baseline = null;
      await this.#toggle("with", id);
    }
    byId("trial").scrollIntoView({ block: "nearest" });
  }

  async #watch(trial, page) {
    setText(byId("trial-error"), "");
    byId("trial").inert = true; // its buttons still stand under the trial that was on show
    await this.#choose({ trial, page, ...PLAIN_PLOT });
    byId("trial-title").focus({ preventScroll: true });
    byId("trial").scrollIntoView({ block: "nearest" });
  }

  /** `action` gets the trial on show. */
  #onClick(button, action) {
    button.addEventListener("click", async () => {
      setText(byId("trial-error"), "");
      button.ariaBusy = true;
      await action(this.#shown.trials[0]).catch((error) => setText(byId("trial-error"), error.message));
      button.ariaBusy = null;
      await this.#poll();
      if (button.closest("[hidden]")) byId(this.#shown.trials.length ? "trial-title" : "trial-name").focus();
    });
  }

  async #delete(trial) {
    if (!confirm(`Delete “${titleOf(trial)}” and its results?`)) return;
    this.close();
    await call(pathOf(trial.id), { method: "DELETE" });
    Object.assign(this.#choice, { trial: null, ...PLAIN_PLOT });
  }

  /** A plain link could not carry the key. */
  async #download({ id }, { file, all }) {
    const { results, metric, against, paired, quoted } = this.view.figure;
    const [baseline, others, { intervals }] = [paired && results.baseline, this.#shown.trials.slice(1).map((other) => other.id), this.#choice];
    const queries = {
      plot: { metric, x: against, baseline, with: others, quoted: quoted.map(({ name }) => name), intervals },
      points: { with: others },
      differences: { baseline },
      table: { metric: all === undefined && metric, intervals },
    };
    const query = queries[file.split(".")[0]] ?? {};
    const path = file === "trial.json" ? pathOf(id) : `${pathOf(id)}/${file}${queryOf(query)}`;
    save(await getBlob(path), [id, query.metric, file].filter(Boolean).join("-"));
  }

  #show(shown) {
    this.#shown = shown;
    this.view.show(shown, this.#choice);
    this.gains.show(shown, this.view.figure, this.#choice.anchor);
    this.examples.show(shown, this.#choice.at);
    this.complexity.show(shown);
  }

  /** Fetches the list and the watched trial, and does so again while any trial runs or tx is away. */
  async #poll() {
    this.close();
    if (byId("trials-page").hidden) return;
    const turn = this.#polls;
    let again = true;
    try {
      const list = await fetchPage(this.#choice.page);
      const trial = this.#choice.trial ?? list.trials[0]?.id;
      const { fault = "", changes, ...shown } = trial ? await fetchShown({ ...this.#choice, trial }) : NOTHING;
      if (turn !== this.#polls) return;
      Object.assign(this.#choice, { trial, page: list.page }, changes);
      this.#remember();
      this.#show(shown);
      this.history.show(list, shown.trials[0], this.#choice.with);
      byId("trial").inert = false;
      setText(byId("trials-error"), changes ? "" : fault);
      if (changes) setText(byId("trial-error"), fault);
      again = ![...list.trials, ...shown.trials].every(isFinal);
    } catch (error) {
      if (turn !== this.#polls) return;
      setText(byId("trials-error"), error.message);
      again = error.status !== 401;
    }
    if (again) this.#timer = setTimeout(() => this.#poll(), POLL_MS);
  }
}

/** The trials, the published curves and the first trial's exports, for a choice. If part of it cannot be shown, `changes` undoes that part. */
async function fetchShown(choice) {
  const { trial: id, baseline, with: others } = choice;
  try {
    const trials = await Promise.all([`${pathOf(id)}${queryOf({ baseline, with: others })}`, ...others.map(pathOf)].map((path) => getJson(path)));
    const mayBeQuoted = trials[0].results.metrics.some((name) => ["psnr_db", "bleu_1"].includes(name));
    const [offered, exports] = await Promise.all([
      mayBeQuoted ? getJson(`${pathOf(id)}/quoted${queryOf({ with: others })}`) : [],
      getJson(`${pathOf(id)}/exports`),
    ]);
    return { trials, offered, exports };
  } catch (error) {
    if (![404, 409, 422].includes(error.status)) throw error;
    if (!baseline && !others.length) return { ...NOTHING, fault: `Trial ${id}: ${error.message}. Choose one from the list.` };
    const changes = baseline ? { baseline: null } : { with: others.slice(0, -1) };
    const rest = await fetchShown({ ...choice, ...changes });
    return rest.trials.length ? { ...rest, fault: `Left off the plot: ${error.message}.`, changes: { ...changes, ...rest.changes } } : rest;
  }
}
