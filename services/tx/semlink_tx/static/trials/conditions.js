// What a trial ran: its curves' settings as tx resolved them, and what the link then chose.

import { html } from "../dom.js";
import { count, someOf, typed } from "../format.js";
import { titleOf } from "./state.js";

const distinct = (values) => [...new Set(values)];

/** Each field's values at these points. What was given stands beside the defaults that tx filled in. */
function settingsOf(points, x) {
  const all = points.map((point) => ({ ...point.fields, ...point.settings, scheme: point.scheme, profile: point.profile }));
  const names = distinct(all.flatMap(Object.keys)).filter((name) => name !== x);
  return names.map((name) => `${name}=${distinct(all.filter((one) => name in one).map((one) => typed(name, one[name]))).join(" / ")}`);
}

function line(title, parts) {
  const words = parts.filter(Boolean).map((part, index) => [index > 0 && " · ", html("span", {}, part)]);
  return words.length > 0 && html("div", {}, html("dt", {}, html("bdi", {}, title)), html("dd", {}, words));
}

function chosenBy(points) {
  const used = (key, title) => {
    const values = distinct(points.flatMap((point) => point[key]));
    return values.length > 0 && `${title} ${someOf(values, 4)}`;
  };
  return [used("modulations", "modulations used:"), used("codes", "codes used:"), used("picture_sizes", "pictures of"), points.some((point) => point.scaled_down) && "scaled down"];
}

/** `trials` are the one on show and those compared with it. The first has the results of them all. */
export function conditionsList(trials, titleOfDataset) {
  const { x, curves, points } = trials[0].results;
  const byCurve = curves.map((curve) => points.filter((point) => point.curve === curve));
  const settings = byCurve.map((own) => settingsOf(own, x));
  const common = settings[0].filter((one) => settings.every((others) => others.includes(one)));
  return [
    trials.map((trial) => line(trials.length > 1 ? titleOf(trial) : "Trial", factsOf(trial, titleOfDataset))),
    line("Swept", [x && `${x}=${distinct(points.map((point) => typed(x, point.x))).join(", ")}`]),
    line("All curves", common),
    curves.map((curve, index) => line(curve, [...settings[index].filter((one) => !common.includes(one)), ...chosenBy(byCurve[index])])),
  ];
}

function factsOf({ id, spec: { dataset, seed, frames, stop }, provenance }, titleOfDataset) {
  return [
    dataset ? `data set ${titleOfDataset(dataset)}` : "no data set",
    `seed ${seed}`,
    frames && `${stop ? "up to " : ""}${count(frames)} frames a point`,
    stop?.errors && `stops at ${count(stop.errors)} errors`,
    stop?.width && `stops at a width of ${stop.width}${stop.metric ? ` in ${stop.metric}` : ""}`,
    `semlink ${provenance.version}`,
    `id ${id}`,
  ];
}
