// The form that starts a trial: its curves, the field to sweep, and the settings that all curves share.

import { getJson } from "../api.js";
import { nameOf, wordsOf } from "../catalogue.js";
import { choicesOf, setValue } from "../controls.js";
import { byId, firstFault, html, setChildren, setText } from "../dom.js";
import { assignments, count, typed } from "../format.js";
import { CODES_ALONE, comparesCodes, WATERFALL_SNR_DB } from "./codes.js";
import { CurveEditor } from "./curve_editor.js";
import { Datasets, itemsOf, LINK_SOURCE } from "./datasets.js";
import { leadingScheme, PAYLOAD_BITS, specificationOf, takenBy, trialSchemas } from "./draft.js";
import { FieldList, fieldOptions } from "./field_list.js";

const SUGGESTIONS = {
  snr_db: "-10:15:5",
  crossover: "0.01, 0.05, 0.1, 0.2",
  packet_loss: "0, 0.1, 0.2, 0.4",
  bandwidth_ratio: "1/48, 1/24, 1/16, 1/12",
  uses_per_word: "4, 8, 16, 32",
  uses_per_second: "500, 1000, 2000, 4000, 8000",
  quality: "20:50:10",
  code_rate: "1/3, 1/2, 2/3, 5/6",
  sir_db: "-5:20:5",
  speed_kmh: "0, 3, 30, 60",
  doppler_hz: "0, 10, 50, 200",
};
const FRAMES_OF_ONE_SOURCE = 32;
const SUGGESTED_PAYLOAD_BITS = "100";
const TEXTS = { name: "trial-name", dataset: "dataset", frames: "frames", seed: "trial-seed", errors: "stop-errors", width: "stop-width", watched: "stop-metric", x: "sweep", values: "sweep-values" };
const curveOf = (scheme) => ({ name: "", scheme, fields: {} });

export class TrialForm {
  #form = byId("trial-form");
  #editors = [];
  #leadingScheme;
  #swept = null;
  /** The setting for all curves that gave way to the sweep. */
  #displaced;
  #presetChannel;
  #comparesCodes = false;
  #busy = false;

  /** `setup` is the Link page's. */
  constructor(catalogue, setup, { onChange, onStarted }) {
    Object.assign(this, { catalogue, setup, onChange, schemas: trialSchemas(catalogue) });
    this.datasets = new Datasets(catalogue.limits, setup, (...action) => this.attempt(...action));
    this.shared = new FieldList(this.schemas, true);
    byId("shared").append(this.shared.element);
    this.#offerSweeps();
    setChildren(byId("stop-metric"), html("option", { value: "" }, "(the first)"), Object.keys(catalogue.metrics).sort().map((name) => html("option", {}, name)));
    this.draft = {};
    this.blank = JSON.stringify(this.draft);

    byId("sweep").addEventListener("change", () => this.#sweepChanged());
    byId("curve-editors").addEventListener("change", ({ target }) => this.#editors.some(({ scheme }) => scheme === target) && this.#suggestPayload());
    byId("add-curve").addEventListener("click", () => this.#addCurve(curveOf(this.#editors.at(-1)?.curve.scheme ?? nameOf(catalogue.schemes[0]))));
    byId("copy-link").addEventListener("click", () => this.#copyLinkPage());
    this.#form.addEventListener("change", () => this.#changed());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.attempt("Starting…", async () => onStarted(await getJson("/trials", { json: await this.#specification() })));
    });
  }

  get draft() {
    const texts = Object.entries(TEXTS).map(([key, id]) => [key, byId(id).value.trim()]);
    return { ...Object.fromEntries(texts), keep: byId("keep").checked, shared: this.shared.values, curves: this.#editors.map(({ curve }) => curve) };
  }

  /** What is left out takes the value that the form starts with. */
  set draft(given) {
    const start = { dataset: LINK_SOURCE, seed: "1", x: "snr_db", values: SUGGESTIONS.snr_db, shared: { channel: this.catalogue.fields.channel.default } };
    const draft = { ...start, curves: ["semantic tuned", "semantic paper"].map(curveOf), ...given };
    for (const [key, id] of Object.entries(TEXTS)) setValue(byId(id), draft[key] ?? "");
    byId("keep").checked = Boolean(draft.keep);
    this.#followSchemes(draft.curves);
    [this.#swept, this.shared.values] = [draft.x, draft.shared];
    this.#setEditors(draft.curves.map((curve) => this.#editorFor(curve)));
    this.#presetChannel = this.#commonPresetChannel();
    [this.#displaced, this.#comparesCodes] = [undefined, comparesCodes(this.catalogue, this.draft)];
    setText(byId("codes-note"), "");
    byId("stop").open ||= Boolean(draft.errors || draft.width);
    this.show();
  }

  /** Fills the form in, for the user to change and start. */
  offer(draft, note) {
    this.draft = draft;
    this.onChange();
    setText(byId("trial-form-error"), "");
    setText(byId("trial-note"), note);
    byId("trial-name").focus();
  }

  show() {
    this.#followSchemes(this.draft.curves);
    const { draft, catalogue } = this;
    this.#editors.forEach((editor, index) => editor.show(draft, index));
    this.shared.offer(Object.keys(this.schemas).filter((name) => name !== draft.x));
    byId("sweep-values").parentElement.hidden = !draft.x;
    byId("dataset-field").hidden = !draft.curves.some(({ scheme }) => catalogue.scheme(scheme)?.source_kind !== "payload");
    const [choice, { images: items, kind = this.datasets.kind } = {}] = [this.#datasetChoice(), this.datasets.chosen];
    const whole = itemsOf(kind, items);
    byId("frames").placeholder = !choice ? count(catalogue.trials.default_frames) : choice === LINK_SOURCE ? FRAMES_OF_ONE_SOURCE : whole;
    const isPart = choice && draft.frames && Number(draft.frames) < items;
    setText(byId("frames-note"), isPart ? `Only ${count(Number(draft.frames))} of the ${whole} will be used.` : "");
  }

  /** Runs one action at a time. It may return a note to show. */
  async attempt(doing, action) {
    const [note, error] = [byId("trial-note"), byId("trial-form-error")];
    if (this.#busy) return setText(error, "Wait for this to end, and then try again.");
    [this.#busy, note.textContent, error.textContent] = [true, doing, ""];
    try {
      [note.textContent, error.textContent] = [(await action()) ?? "", ""];
    } catch (failure) {
      [note.textContent, error.textContent] = ["", failure.message];
      error.scrollIntoView({ block: "nearest" });
    }
    this.#busy = false;
  }

  /** The curves' scheme decides the kind of the data set, and the choices of a field such as codec. */
  #followSchemes(curves) {
    const scheme = leadingScheme(this.catalogue, curves);
    if (scheme === this.#leadingScheme) return;
    const wasSuggested = byId("sweep-values").value === this.#choicesToSweep();
    [this.#leadingScheme, this.schemas] = [scheme, trialSchemas(this.catalogue, scheme)];
    this.datasets.kind = scheme?.source_kind ?? "image";
    this.shared.useSchemas(this.schemas);
    this.#offerSweeps();
    if (wasSuggested) byId("sweep-values").value = this.#choicesToSweep();
  }

  #offerSweeps() {
    const swept = byId("sweep").value;
    setValue(setChildren(byId("sweep"), html("option", { value: "" }, "nothing"), fieldOptions(Object.keys(this.schemas), this.schemas)), swept);
  }

  #choicesToSweep() {
    return choicesOf(this.schemas[byId("sweep").value] ?? {})?.join(", ");
  }

  #changed() {
    this.#followDefaultChannel();
    this.#isolateCodes();
    this.show();
    this.onChange();
  }

  /** When the curves come to compare codes, the rest of the link is fixed, in plain view. What the user set stays. */
  #isolateCodes() {
    const [before, { x, values, shared, curves }] = [this.#comparesCodes, this.draft];
    this.#comparesCodes = comparesCodes(this.catalogue, this.draft);
    if (this.#comparesCodes === before) return;
    const untouched = { channel: this.#presetChannel, [PAYLOAD_BITS]: SUGGESTED_PAYLOAD_BITS };
    const isOpen = (name) => name !== x && (!shared[name] || shared[name] === untouched[name]) && !curves.every(({ fields }) => fields[name]);
    const isTaken = (name) => curves.some((curve) => name in takenBy(this.catalogue, curve, { ...CODES_ALONE, ...shared }));
    const added = Object.entries(CODES_ALONE).filter(([name]) => this.#comparesCodes && isOpen(name) && isTaken(name));
    for (const [name, value] of added) this.shared.add(name, value);
    if (added.some(([name]) => name === "channel") && values === SUGGESTIONS.snr_db) byId("sweep-values").value = WATERFALL_SNR_DB;
    const note = `To compare the codes alone, all curves now have ${assignments(Object.fromEntries(added))}. Change or remove any of them.`;
    setText(byId("codes-note"), added.length ? note : "");
  }

  /** Undefined if the points may differ in their default channel. A waveform's own default holds for all, so that waveforms compare. */
  #commonPresetChannel() {
    const { draft, catalogue } = this;
    const swept = draft.x ? wordsOf(draft.values).map((value) => ({ [draft.x]: value })) : [{}];
    const points = swept.flatMap((point) => [{}, ...draft.curves.map(({ fields }) => fields)].map((own) => ({ ...draft.shared, ...point, ...own })));
    const channels = new Set(points.map((given) => catalogue.preset(given)?.channel));
    return points.map((given) => catalogue.switchedChannel(given)).find(Boolean) ?? (channels.size === 1 ? [...channels][0] : undefined);
  }

  /** A channel that was the default changes with it, or goes so that each point takes its own. */
  #followDefaultChannel() {
    const [before, now] = [this.#presetChannel, this.#commonPresetChannel()];
    this.#presetChannel = now;
    if (now === before || this.shared.values.channel !== before || this.draft.x === "channel") return;
    if (now) this.shared.add("channel", now);
    else this.shared.remove("channel");
  }

  #datasetChoice() {
    return byId("dataset-field").hidden ? "" : byId("dataset").value;
  }

  #editorFor(curve) {
    const editor = new CurveEditor(this.catalogue, curve, {
      onCopy: () => this.#addCurve({ ...editor.curve, name: "" }),
      onRemove: () => {
        this.#setEditors(this.#editors.filter((one) => one !== editor));
        this.#suggestPayload();
        this.#changed();
        byId("add-curve").focus();
      },
    });
    return editor;
  }

  #setEditors(editors) {
    this.#editors = editors;
    setChildren(byId("curve-editors"), editors.map(({ element }) => element));
  }

  #addCurve(curve) {
    this.#setEditors([...this.#editors, this.#editorFor(curve)]);
    this.#suggestPayload();
    this.#changed();
    this.#editors.at(-1).scheme.focus();
  }

  /** A random payload is listed while a curve needs one, and goes when none can carry it. */
  #suggestPayload() {
    const { curves, x } = this.draft;
    const schemeOf = (curve) => this.catalogue.scheme(curve.scheme);
    const isNeeded = curves.some((curve) => schemeOf(curve)?.needs_payload && !curve.fields[PAYLOAD_BITS]);
    if (isNeeded && x !== PAYLOAD_BITS && !this.shared.has(PAYLOAD_BITS)) this.shared.add(PAYLOAD_BITS, SUGGESTED_PAYLOAD_BITS);
    if (curves.length && !curves.some((curve) => schemeOf(curve)?.takes_payload ?? true)) this.shared.remove(PAYLOAD_BITS);
  }

  /** An SNR that is no longer swept is listed, so that it is plain at which one the trial runs. So is a setting that gave way. */
  #sweepChanged() {
    const { x, shared } = this.draft;
    const channel = this.catalogue.channels[shared.channel];
    if (this.#swept === "snr_db" && x !== "crossover" && (channel?.fields.includes("snr_db") ?? true) && !this.shared.has("snr_db")) {
      this.shared.add("snr_db", String(this.schemas.snr_db.default));
    }
    if (this.#displaced && !this.shared.has(this.#swept)) this.shared.add(this.#swept, this.#displaced);
    this.#displaced = shared[x];
    this.shared.remove(x);
    this.#swept = x;
    byId("sweep-values").value = SUGGESTIONS[x] ?? this.#choicesToSweep() ?? "";
    this.#suggestPayload();
  }

  #copyLinkPage() {
    const { setup, schemas } = this;
    const givenTo = (scheme) => ({ channel: setup.channel, ...setup.conditions, ...setup.settings.filledFor(scheme) });
    const given = Object.assign({}, ...setup.schemes.map(givenTo));
    const used = Object.assign({}, ...setup.schemes.map((scheme) => setup.honoured(scheme, givenTo(scheme))));
    const x = ["snr_db", "crossover"].find((name) => name in used) ?? "";
    const shared = Object.fromEntries(Object.keys(used).filter((name) => name in schemas && name !== x).map((name) => [name, typed(name, given[name])]));
    const bits = setup.schemes.some((scheme) => scheme.takes_payload) && setup.payload.current?.bits;
    if (bits) shared[PAYLOAD_BITS] = String(bits);
    const curves = setup.schemes.map(nameOf).map(curveOf);
    this.offer({ ...this.draft, x, values: SUGGESTIONS[x], shared, curves }, `Copied from the Link page.${bits ? " A trial's payloads are random." : ""}`);
  }

  async #specification() {
    const fault = firstFault(this.#form);
    if (fault) throw new Error(fault.message);
    const [specification, choice] = [specificationOf(this.catalogue, this.draft), this.#datasetChoice()];
    const frames = specification.frames ?? (choice === LINK_SOURCE ? FRAMES_OF_ONE_SOURCE : undefined);
    return { ...specification, frames, keep: choice && this.draft.keep ? "received" : undefined, dataset: await this.datasets.nameFor(choice) };
  }
}
