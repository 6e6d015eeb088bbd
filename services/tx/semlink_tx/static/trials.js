// The Trials page: the list of trials, and the one being watched.

import { call, download, getJson } from "./api.js";
import { curvesChart, curvesTable } from "./curves.js";
import { byId, html, setChildren, setOptions, setText } from "./dom.js";
import { count } from "./format.js";
import { TrialForm } from "./trial_form.js";

const POLL_MS = 700;
const FINAL_TONES = { done: "good", cancelled: "warn", failed: "bad" };
const isFinal = (trial) => trial.state in FINAL_TONES;
const titleOf = (trial) => trial.name || `Trial ${trial.id}`;
const badgeClass = (trial) => `badge ${FINAL_TONES[trial.state] ?? ""}`;
const query = (fields) => `?${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;

export class TrialsPage {
  #id = null;
  #trial = null;
  #rows = new Map();
  #polls = 0;
  #timer = null;
  #pollError = null;

  constructor(setup, conditions) {
    this.form = new TrialForm(setup, conditions, (trial) => this.#watch(trial.id));
    byId("metric").addEventListener("change", () => this.#draw());
    byId("baseline").addEventListener("change", () => this.#poll());
    addEventListener("resize", () => this.#draw());
    this.#onClick(byId("trial-cancel"), (path) => call(`${path}/cancel`, { method: "POST" }));
    this.#onClick(byId("trial-resume"), (path) => call(`${path}/resume`, { method: "POST" }));
    this.#onClick(byId("trial-delete"), async (path) => {
      if (confirm(`Delete “${titleOf(this.#trial)}” and its results?`)) await call(path, { method: "DELETE" });
    });
    for (const button of byId("downloads").children) {
      const { file } = button.dataset;
      this.#onClick(button, (path) => {
        const metric = file.startsWith("plot") && byId("metric").value;
        const baseline = file.startsWith("differences") && byId("baseline").value;
        return download(`${path}/${file}${query({ metric, baseline })}`, `${this.#trial.id}-${metric ? `${metric}-` : ""}${file}`);
      });
    }
  }

  async open() {
    this.form.refresh();
    this.#poll();
    await this.form.loadDatasets().catch((error) => setText(byId("trial-form-error"), error.message));
  }

  /** `action` gets the path of the trial on show. */
  #onClick(button, action) {
    button.addEventListener("click", async () => {
      setText(byId("trial-error"), "");
      await action(`/trials/${this.#trial.id}`).catch((error) => setText(byId("trial-error"), error.message));
      await this.#poll();
      if (button.closest("[hidden]")) byId(this.#trial ? "trial-title" : "trial-name").focus();
    });
  }

  async #watch(id) {
    this.#id = id;
    setText(byId("trial-error"), "");
    await this.#poll();
    byId("trial-title").focus({ preventScroll: true });
    byId("trial").scrollIntoView({ block: "nearest" });
  }

  /** Fetches the list and the watched trial, and does so again while any trial runs or tx is away. */
  async #poll() {
    clearTimeout(this.#timer);
    if (byId("trials-page").hidden) return;
    const turn = ++this.#polls;
    let again = true;
    try {
      const trials = await getJson("/trials");
      const watched = trials.find(({ id }) => id === this.#id) ?? trials[0];
      const isNew = watched?.id !== this.#trial?.id;
      const baseline = !isNew && byId("baseline").value;
      const trial = watched ? await getJson(`/trials/${watched.id}${query({ baseline })}`) : null;
      if (turn !== this.#polls) return;
      if (isNew) for (const id of ["metric", "baseline"]) setOptions(byId(id), []);
      [this.#id, this.#trial, again] = [trial?.id, trial, !trials.every(isFinal)];
      this.#showPollError(null);
      this.#list(trials.map((one) => (one === watched ? trial : one)));
      this.#show();
    } catch (error) {
      if (turn !== this.#polls) return;
      this.#showPollError(error.message);
      again = error.status !== 401;
    }
    if (again) this.#timer = setTimeout(() => this.#poll(), POLL_MS);
  }

  #showPollError(message) {
    if (message && this.#pollError) return;
    if (this.#pollError) setText(this.#pollError, "");
    this.#pollError = message && byId(this.#trial ? "trial-error" : "trial-form-error");
    if (message) setText(this.#pollError, message);
  }

  /** Rows are updated in place, so that one with the focus keeps it. */
  #list(trials) {
    if (String(trials.map(({ id }) => id)) !== String([...this.#rows.keys()])) {
      this.#rows = new Map(trials.map(({ id }) => [id, Object.assign(html("button"), { onclick: () => this.#watch(id) })]));
      setChildren(byId("trial-list"), [...this.#rows.values()].map((button) => html("li", {}, button)));
    }
    for (const trial of trials) {
      const button = this.#rows.get(trial.id);
      if (button.dataset.state !== trial.state) {
        button.dataset.state = trial.state;
        const created = html("span", { class: "hint" }, new Date(trial.created).toLocaleString());
        setChildren(button, html("bdi", {}, titleOf(trial)), html("span", { class: badgeClass(trial) }, trial.state), created);
      }
      button.ariaCurrent = trial.id === this.#id || null;
    }
    byId("history").hidden = !trials.length;
  }

  #show() {
    const trial = this.#trial;
    byId("trial").hidden = !trial;
    if (!trial) return;
    const { progress, results, spec } = trial;
    setText(byId("trial-title"), titleOf(trial));
    setText(byId("trial-state"), trial.state);
    byId("trial-state").className = badgeClass(trial);
    byId("trial-cancel").hidden = isFinal(trial);
    byId("trial-resume").hidden = !isFinal(trial) || trial.state === "done";
    byId("trial-progress").value = trial.state === "done" ? 1 : progress.done / (progress.total || 1);
    const facts = [`${count(progress.done)} of ${count(progress.total)} transmissions`, spec.dataset, `seed ${spec.seed}`];
    setText(byId("trial-facts"), facts.filter(Boolean).join(" · "));
    setText(byId("trial-detail"), [trial.detail, ...results.notes].filter(Boolean).join(" "));
    setOptions(byId("metric"), results.metrics.map((name) => [name, name]));
    setOptions(byId("baseline"), [["", "nothing"], ...results.curves.map((name) => [name, name])]);
    byId("baseline").parentElement.hidden = results.curves.length < 2;
    byId("downloads").querySelector("[data-file^=differences]").hidden = results.curves.length < 2;
    this.#draw();
  }

  #draw() {
    const width = byId("curves").clientWidth;
    if (!this.#trial || !width) return;
    const { results } = this.#trial;
    const view = [results, byId("metric").value, byId("baseline").value === results.baseline];
    setChildren(byId("curves"), curvesChart(...view, width));
    setChildren(byId("points"), curvesTable(...view));
  }
}
