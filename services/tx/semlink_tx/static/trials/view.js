// The trial on show: its progress, its plot and what it ran.

import { byId, html, setChildren, setOptions, setText } from "../dom.js";
import { count } from "../format.js";
import { conditionsList } from "./conditions.js";
import { curvesChart } from "./curves.js";
import { atCost, countsPilots, curvesTable, meanCost } from "./measures.js";
import { badgeClass, isFinal, titleOf } from "./state.js";

const BUDGETS = ["bandwidth_ratio", "max_channel_uses"];

export class TrialView {
  /** What the plot shows, and so what an export must. */
  figure = null;
  #drawn = null;

  /** `onRemove(key, value)` is told when the user takes a compared trial or a quoted curve off the plot. */
  constructor(catalogue, datasets, onRemove) {
    Object.assign(this, { catalogue, datasets, onRemove });
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(byId("curves"));
  }

  /** `trials` are the one on show, if any, and those compared with it. `choice` is the page's state. */
  show({ trials, offered, exports }, choice) {
    const [trial, ...others] = trials;
    byId("trial").hidden = !trial;
    this.figure = trial && figureOf(trial.results, offered, choice, this.catalogue.trials.cost_axes);
    if (!trial) return;
    this.#showProgress(trial);
    this.#showChoices(others);
    byId("downloads").querySelector("[data-file='items.csv']").hidden = !exports.items;
    byId("downloads").querySelector("[data-file='kept.tar']").hidden = !exports.kept;
    setChildren(byId("trial-conditions"), conditionsList(trials, (name) => this.datasets.titleOf(name)));
    this.#draw();
  }

  /** The cost that the plot must be drawn against to take this published curve, or null for the swept field. */
  axisFor(name) {
    const { results, against, offered } = this.figure;
    const curve = offered.find((one) => one.name === name);
    return takesQuoted(curve, results, against) ? against : curve.x;
  }

  #showProgress(trial) {
    const { progress, results } = trial;
    const sent = progress.done + progress.pending;
    setText(byId("trial-title"), titleOf(trial));
    setText(Object.assign(byId("trial-state"), { className: badgeClass(trial) }), trial.state);
    byId("trial-cancel").hidden = isFinal(trial);
    byId("trial-resume").hidden = !isFinal(trial) || trial.state === "done";
    byId("trial-progress").value = trial.state === "done" ? 1 : sent / (progress.total || 1);
    setText(byId("trial-facts"), `${count(sent)} of ${count(progress.total)} transmissions`);
    setText(byId("trial-detail"), [trial.detail, ...results.notes].filter(Boolean).join(" "));
  }

  #showChoices(others) {
    const { results, metric, costs, against, paired, intervals, quoted, offered } = this.figure;
    const canPair = results.curves.length > 1 && !others.length;
    const left = offered.filter((curve) => !quoted.includes(curve));
    setOptions(byId("metric"), results.metrics.map((name) => [name, results.metric_info[name]?.title ?? name]));
    const swept = results.x === QUALITY ? QUALITY : "";
    setOptions(byId("against"), [[swept, this.#axisTitle(results) || "nothing"], ...costs.map((cost) => [cost, this.#axisTitle(atCost(results, metric, cost))])]);
    byId("against").value = against ?? swept;
    byId("against").parentElement.hidden = !costs.length;
    setOptions(byId("baseline"), [["", "nothing"], ...results.curves.map((name) => [name, name])]);
    setOptions(byId("quoted"), [["", "Add a published curve…"], ...left.map(({ name }) => [name, name])]);
    [byId("metric").value, byId("baseline").value, byId("quoted").value] = [metric, paired ? results.baseline : "", ""];
    byId("baseline").parentElement.hidden = !canPair;
    byId("quoted").hidden = !left.length;
    byId("downloads").querySelector("[data-file='differences.csv']").hidden = !canPair;
    for (const button of byId("downloads").querySelectorAll("[data-file='table.tex']")) button.hidden = paired || others.length > 0;
    byId("intervals").checked = intervals;

    const added = [...others.map((other) => [titleOf(other), "with", other.id]), ...quoted.map(({ name }) => [name, "quoted", name])];
    if (JSON.stringify(added) === byId("added").dataset.shown) return;
    byId("added").dataset.shown = JSON.stringify(added);
    const chip = ([title, ...what]) =>
      Object.assign(html("button", { class: "small", "aria-label": `Remove ${title}` }, html("bdi", {}, title), " ×"), { onclick: () => this.onRemove(...what) });
    setChildren(byId("added"), added.map(chip));
  }

  #draw() {
    const [{ figure }, width] = [this, byId("curves").clientWidth];
    const drawn = JSON.stringify([figure, width]);
    if (!figure || !width || drawn === this.#drawn) return;
    this.#drawn = drawn;
    const results = figure.against ? atCost(figure.results, figure.metric, figure.against) : figure.results;
    setChildren(byId("curves"), curvesChart({ ...figure, results }, this.#axisTitle(results), width));
    setChildren(byId("points"), curvesTable(figure));
  }

  #axisTitle({ x, points }) {
    const withPilots = BUDGETS.includes(x) && points.length > 0 && points.every(countsPilots);
    return `${this.catalogue.trials.axis_titles[x] ?? x ?? ""}${withPilots ? ", pilots counted" : ""}`;
  }
}

/** A published curve has no pilots, so it stands at the same bandwidth ratio with them or without. */
/** Curves at one value of it differ in their bandwidth, so they are drawn against that unless the user says otherwise. */
const QUALITY = "quality";
const takesQuoted = (curve, { x }, against) => (against ? curve.x === "bandwidth_ratio" && against.startsWith(curve.x) : curve.x === x);

/** Its `offered` are the published curves that fit its axis, or that would fit one of its `costs`. */
function figureOf(results, published, choice, costAxes) {
  const metric = results.metrics.includes(choice.metric) ? choice.metric : results.metrics[0];
  const paired = choice.baseline === results.baseline && results.curves.length > 1;
  const drawn = results.points.filter((point) => point.metrics[metric]);
  const costs = paired || !drawn.length ? [] : costAxes.filter((cost) => drawn.every((point) => meanCost(point, cost) !== undefined));
  const wanted = choice.against || (results.x === QUALITY && !costs.includes(metric) ? "bandwidth_ratio" : null);
  const against = costs.includes(wanted) ? wanted : null;
  const fits = (curve) => takesQuoted(curve, results, against);
  const offered = paired ? [] : published.filter((curve) => curve.metric === metric && (fits(curve) || costs.includes(curve.x)));
  const quoted = choice.quoted.flatMap((name) => offered.filter((curve) => curve.name === name && fits(curve)));
  return { results, metric, costs, against, paired, intervals: choice.intervals !== "false", offered, quoted };
}
