// A trial's curves with their 95% intervals, as a chart and as a table.

import { axisAround, categoryAxis, Chart, legend, linearAxis, lineSample, logAxis } from "./chart.js";
import { html, svg } from "./dom.js";
import { count, short } from "./format.js";

const COLOURS = 6;
/** Curves differ in shape too, for those who cannot tell the colours apart. */
const MARKERS = ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l4.5 8h-9z", "m0-5l5 5l-5 5l-5-5z", "m0 5l4.5-8h-9z"];
const SHARES = ["accuracy", "agreement"];
const LOGARITHMIC = ["ber", "raw_ber", "estimation_mse"];

/** The points that have a value of the metric, or their paired differences from the baseline. */
function measured(results, metric, paired) {
  const rows = (paired ? results.differences : results.points).filter((row) => row.metrics[metric]);
  return rows.map((row) => ({ ...row, ...row.metrics[metric], x: row.x ?? "all" }));
}

function valueAxis(rows, metric, paired) {
  const values = rows.flatMap(({ mean, low, high }) => [mean, low ?? mean, high ?? mean]);
  if (paired) return axisAround([0, ...values], 6);
  if (SHARES.includes(metric)) return linearAxis(-0.03, 1.03, 5);
  const positive = rows.flatMap(({ mean, high }) => [mean, high]).filter((value) => value > 0);
  const [least, most] = [Math.min(...positive), Math.max(...positive)];
  if (LOGARITHMIC.includes(metric) && most > 20 * least) return logAxis(least / 3, most * 1.5);
  return axisAround(values.length ? values : [0, 1], 6);
}

export function curvesChart(results, metric, paired, width) {
  const rows = measured(results, metric, paired);
  const places = [...new Set(results.points.map((point) => point.x ?? "all"))];
  const numeric = places.every((place) => typeof place === "number");
  const yTitle = paired ? `difference in ${metric}` : metric;
  const chart = new Chart({
    label: `${yTitle} against ${results.x}; the numbers are in the table below`,
    width,
    height: Math.min(380, Math.max(260, width / 2)),
    margin: [8, 8, 38, 66],
    x: numeric ? axisAround(places, Math.min(8, width / 90)) : categoryAxis(places),
    y: valueAxis(rows, metric, paired),
    xTitle: results.x,
    yTitle,
  });
  if (paired) chart.add("path", { class: "zero", d: `M0 ${chart.y(0)}H${chart.width}` });
  const entries = results.curves.flatMap((curve, index) => {
    const points = rows.filter((row) => row.curve === curve);
    if (!points.length) return [];
    const [colour, marker] = [`series-${index % COLOURS}`, MARKERS[index % MARKERS.length]];
    if (numeric) join(chart, points.sort((a, b) => a.x - b.x), colour);
    for (const point of points) mark(chart, point, colour, marker);
    const idealised = results.points.find((point) => point.curve === curve).idealised;
    const name = idealised.length ? `${curve} (idealised: ${idealised.join(", ")})` : curve;
    return [[name, lineSample(colour), svg("path", { class: `solid ${colour}`, d: `M9 6${marker}` })]];
  });
  const begun = new Set(results.points.filter((point) => point.frames).map((point) => point.curve));
  const without = [...begun].filter((curve) => !results.points.some((one) => one.curve === curve && one.metrics[metric]));
  const notes = [
    rows.length ? "Bars are 95% intervals." : "No points yet.",
    rows.some((row) => row.finished === false) && "A hollow point is unfinished.",
    paired && `Each curve less ${results.baseline}, frame by frame.`,
    without.length > 0 && `${metric} does not apply to ${without.join(", ")}.`,
  ];
  return [chart.element, legend(entries), html("p", { class: "hint" }, notes.filter(Boolean).join(" "))];
}

function join(chart, points, colour) {
  const edge = (side) => points.map((point) => [point.x, point[side] ?? point.mean]);
  chart.add("path", { class: `band ${colour}`, d: chart.path([...edge("high"), ...edge("low").reverse()]) });
  chart.add("path", { class: `trace ${colour}`, d: chart.path(edge("mean")) });
}

function mark(chart, point, colour, marker) {
  const x = chart.x(point.x);
  if (point.low !== null) {
    const [low, high] = [chart.y(point.low), chart.y(point.high)];
    chart.add("path", { class: `trace interval ${colour}`, d: `M${x - 3} ${low}h6m-3 0V${high}m-3 0h6` });
  }
  const tip = svg("title", {}, `${point.curve} at ${short(point.x)}: ${short(point.mean, 4)} (${interval(point)})`);
  const fill = point.finished === false ? "hollow" : "solid";
  chart.add("path", { class: `point ${fill} ${colour}`, d: `M${x} ${chart.y(point.mean)}${marker}` }, tip);
}

const interval = ({ low, high }) => (low === null ? "no interval" : `${short(low, 4)} to ${short(high, 4)}`);

export function curvesTable(results, metric, paired) {
  const costs = paired ? [] : ["channel_uses", "pilot_uses"].filter((name) => name !== metric);
  const titles = ["curve", results.x ?? "", "frames", paired ? `difference in ${metric}` : metric, "95% interval", ...costs];
  const rows = measured(results, metric, paired).map((row) => {
    const spent = costs.map((name) => (row.metrics[name] ? count(row.metrics[name].mean) : ""));
    const cells = [short(row.x, 6), count(row.frames), short(row.mean, 4), interval(row), ...spent];
    return html("tr", {}, html("th", { scope: "row" }, row.curve), cells.map((cell) => html("td", {}, cell)));
  });
  const head = html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, rows));
}
