// A trial's curves with their 95% intervals. It draws what semlink.trials.plots exports.

import { axisAround, categoryAxis, Chart, legend, linearAxis, lineSample, logAxis } from "../chart.js";
import { html, svg } from "../dom.js";
import { percent, short, typed } from "../format.js";
import { infoOf, interval, measured, valueTitle } from "./measures.js";

const COLOURS = 6;
/** Curves differ in shape too, for those who cannot tell the colours apart. */
const MARKERS = ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l5 5l-5 5l-5-5z", "m0-5l4.5 8h-9z", "m-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z"];
/** Curves with as many frames have the same upper limit, so their triangles nest. */
const NO_ERRORS = ["m0 4.5l4-7h-8z", "m0 8l7-12h-14z", "m0 11.5l10-17h-20z"];
const QUOTED_MARKERS = ["m-4-4l8 8m0-8l-8 8", "m-5 0h10m-5-5v10", "m0 0v5m0-5l4.5-3m-4.5 3l-4.5-3", "m0 0v-5m0 5l4.5 3m-4.5-3l-4.5 3", "m0-5v10"];
/** On a logarithmic axis, an interval is drawn down to this share of its mean. */
const DEEPEST = 0.01;
const MAX_MARKED_PLACES = 8;
const SIDES = { left: 66, right: 8 };
/** The mean width of a character in a tick's text, with a little to spare. */
const CHARACTER_PX = 7.5;

const sample = (style, marker) => svg("path", { class: style, d: `M9 6${marker}` });

/** `view` has the results, the metric, whether to draw paired differences and intervals, and the quoted curves. */
export function curvesChart(view, xTitle, width) {
  const { results, paired, quoted } = view;
  const [info, found] = [infoOf(view), measured(view)];
  const logarithmic = info.logarithmic && !paired && found.length > 0 && (info.kind !== "mean" || found.every(({ mean }) => mean > 0));
  const rows = logarithmic ? found.map(forLogAxis) : found;
  const places = [...new Set([...results.points.map(({ x }) => x ?? "all"), ...quoted.flatMap(({ points }) => points.map(([x]) => x))])];
  const numeric = places.every((place) => typeof place === "number");
  const upright = numeric ? 0 : uprightRoom(places, width - SIDES.left - SIDES.right);
  const chart = new Chart({
    label: `${valueTitle(view)} against ${xTitle}; the numbers are in the table below`,
    width,
    height: Math.min(420, Math.max(280, width / 2)) + upright,
    margin: [8, SIDES.right, 38 + upright, SIDES.left],
    x: { ...placeAxis(results.x, places, numeric, width), upright: upright > 0 },
    y: valueAxis(view, rows, logarithmic),
    xTitle,
    yTitle: valueTitle(view),
  });
  if (paired) chart.add("path", { class: "zero", d: `M0 ${chart.y(0)}H${chart.width}` });
  const entries = results.curves.flatMap((curve, index) => {
    const points = rows.filter((row) => row.curve === curve);
    if (!points.length) return [];
    const [colour, marker] = [`series-${index % COLOURS}`, MARKERS[index % MARKERS.length]];
    const shift = numeric ? 0 : (0.6 * ((index + 0.5) / results.curves.length - 0.5) * chart.width) / places.length;
    if (numeric) join(chart, points.sort((a, b) => a.x - b.x), colour);
    for (const point of points) mark(chart, point, shift, colour, point.noErrors ? NO_ERRORS[index % NO_ERRORS.length] : marker);
    return [[curve + idealisations(view, curve), numeric && lineSample(colour), sample(`solid ${colour}`, marker)]];
  });
  entries.push(...quoted.map((curve, index) => quote(chart, curve, QUOTED_MARKERS[index % QUOTED_MARKERS.length])));
  if (rows.some((row) => row.noErrors)) entries.push(["No errors seen: the 95% upper limit", sample("hollow ink", NO_ERRORS[0])]);
  const sources = [...new Set(quoted.map(({ conditions, source }) => `Quoted, not measured here: ${conditions}. ${source}.`))];
  const caveats = [...new Set(quoted.filter(({ caveat }) => caveat).map(({ caveat }) => `${caveat}.`))];
  const differing = [...new Set(quoted.flatMap((curve) => curve.differs_in))];
  const caution = differing.length > 0 && html("p", { class: "notice" }, `Not like for like: the curves differ in ${differing.join(", ")}.`);
  return [chart.element, legend(entries), caution, [notes(view, rows), ...caveats, ...sources].map((note) => html("p", { class: "hint" }, note))];
}

/** Zero has no place on the axis. One transmission has no interval, and proves nothing. */
function forLogAxis(row) {
  const bottom = row.bottom === null ? null : Math.max(row.low, DEEPEST * row.mean);
  return row.mean > 0 ? { ...row, bottom } : { ...row, noErrors: true, y: row.high ?? 1, bottom: null };
}

function placeAxis(field, places, numeric, width) {
  if (!numeric) return categoryAxis(places);
  const axis = axisAround(places, Math.min(8, width / 90));
  return field === "bandwidth_ratio" && places.length <= MAX_MARKED_PLACES ? { ...axis, ticks: places, text: (place) => typed(field, place) } : axis;
}

/** The height that names need if they do not fit side by side, and else 0. */
function uprightRoom(names, width) {
  const longest = CHARACTER_PX * Math.max(...names.map((name) => String(name).length));
  return longest * names.length > width ? longest : 0;
}

function valueAxis(view, rows, logarithmic) {
  const values = rows.flatMap(({ y, bottom, high }) => (bottom === null ? [y] : [y, bottom, high]));
  values.push(...view.quoted.flatMap(({ points }) => points.map(([, y]) => y)));
  if (view.paired) return axisAround([0, ...values], 6);
  if (logarithmic) return logAxis(Math.min(...values, Math.max(...values) / 4) / 1.5, Math.max(...values) * 1.3);
  return infoOf(view).kind === "share" ? linearAxis(-0.03, 1.03, 5) : axisAround(values.length ? values : [0, 1], 6);
}

/** A difference rests on whatever its baseline idealises. */
function idealisations({ results, paired }, curve) {
  const points = results.points.filter((point) => point.curve === curve || (paired && point.curve === results.baseline));
  const names = [...new Set(points.flatMap((point) => point.idealised))];
  return names.length ? ` (idealised: ${names.join(", ")})` : "";
}

function notes({ results, metric, paired, intervals }, rows) {
  const begun = new Set(results.points.filter((point) => point.frames).map((point) => point.curve));
  const without = [...begun].filter((curve) => !results.points.some((one) => one.curve === curve && one.metrics[metric]));
  const lines = [
    !rows.length ? "No points yet." : intervals && (rows.some(({ low }) => low !== null) ? "Bars are 95% intervals." : "These points have no intervals."),
    rows.length > 0 && !results.points.every((point) => point.finished) && "Unfinished: these are the points so far.",
    rows.some((row) => row.finished === false && !row.noErrors) && "A hollow point needs more frames.",
    paired && `Each curve less ${results.baseline}, ${rows.every((row) => row.paired) ? "frame by frame" : "over its own frames where their numbers differ"}.`,
    without.length > 0 && `${infoOf({ results, metric }).title} does not apply to ${without.join("; ")}.`,
  ];
  return lines.filter(Boolean).join(" ");
}

/** No line runs to a point with no errors, where it would look like an error floor. */
function join(chart, points, colour) {
  const runs = [[]];
  for (const point of points) {
    if (point.noErrors) runs.push([]);
    else runs.at(-1).push(point);
  }
  for (const run of runs.filter(({ length }) => length > 1)) {
    chart.add("path", { class: `trace line ${colour}`, d: chart.path(run.map(({ x, y }) => [x, y])) });
  }
}

const lossOf = ({ loss_rate, arrived }) => (loss_rate && arrived !== null ? `; ${percent(loss_rate)} lost, and ${short(arrived, 4)} over the rest` : "");

function mark(chart, point, shift, colour, marker) {
  const x = chart.x(point.x) + shift;
  if (point.bottom !== null) {
    const [low, high] = [chart.y(point.bottom), chart.y(point.high)];
    chart.add("path", { class: `trace interval ${colour}`, d: `M${x - 3} ${low}h6m-3 0V${high}m-3 0h6` });
  }
  const tip = svg("title", {}, `${point.curve} at ${short(point.x)}: ${short(point.mean, 4)} (${interval(point)})${lossOf(point)}`);
  const fill = point.noErrors ? "hollow no-errors" : point.finished === false ? "hollow" : "solid";
  chart.add("path", { class: `point ${fill} ${colour}`, d: `M${x} ${chart.y(point.y)}${marker}` }, tip);
}

/** Draws a published curve, and gives its entry in the legend. */
function quote(chart, { name, points }, marker) {
  chart.add("path", { class: "trace dashed quoted", d: chart.path(points) });
  chart.add("path", { class: "trace quoted", d: points.map(([x, y]) => `M${chart.x(x)} ${chart.y(y)}${marker}`).join("") });
  return [`${name} (quoted)`, lineSample("dashed quoted"), sample("trace quoted", marker)];
}
