// The plots of one transmission: the constellation, the channel's response, the spectrum, and importance against bits.

import { Chart, legend, linearAxis, lineSample, logAxis, text } from "../chart.js";
import { html, svg } from "../dom.js";
import { count, fixed, plural } from "../format.js";

const WIDTH = 320;
const SPECTRUM_RANGE_DB = 60;
/** In a probe's `slot`, data slots count up from 0. */
const [PILOT, EMPTY] = [-1, -2];

const block = (style, opacity, x = 0, width = 18) => svg("rect", { class: `solid ${style}`, opacity, x, y: 1, width, height: 10 });

const sizeOf = ([i, q]) => Math.max(Math.abs(i), Math.abs(q));

/** Half a constellation's width. A few symbols from a faded subcarrier lie far out, and must not shrink the rest to a dot. */
function reachOf(points) {
  const typical = points.map(sizeOf).sort((a, b) => a - b)[Math.floor(0.9 * points.length)] ?? 0;
  return 1.8 * 2 ** Math.max(0, Math.ceil(Math.log2(typical / 1.6)));
}

function scatter(points, reach, label) {
  const axis = linearAxis(-reach, reach, 3);
  const chart = new Chart({ label, width: 156, height: 150, margin: [2, 2, 16, 22], x: axis, y: axis });
  chart.add("path", { class: "dots series-0", d: points.map(([i, q]) => `M${chart.x(i)} ${chart.y(q)}h0`).join("") });
  return chart.element;
}

function scatterCaption(points, reach) {
  const outside = points.filter((point) => sizeOf(point) > reach).length;
  return html("p", { class: "hint" }, `${plural(points.length, "symbol")} of the first burst${outside ? `, ${count(outside)} out of view` : ""}`);
}

export function constellationPlot(points) {
  const reach = reachOf(points);
  return [scatter(points, reach, `Constellation of ${plural(points.length, "equalised symbol")}`), scatterCaption(points, reach)];
}

/** A constellation for each stream, all on one scale so that their power and their noise compare. */
export function streamPlots(streams) {
  const reach = Math.max(...streams.map(reachOf));
  const figures = streams.map((points, index) => {
    const plot = scatter(points, reach, `Constellation of stream ${index + 1}, with ${plural(points.length, "equalised symbol")}`);
    return html("figure", {}, plot, html("figcaption", {}, `Stream ${index + 1}`, !points.length && ": empty"));
  });
  return [html("div", { class: "streams" }, figures), scatterCaption(streams.flat(), reach)];
}

/** From the FFT's order to that of frequency, with DC in the middle. */
const centred = (values) => [...values.slice(Math.ceil(values.length / 2)), ...values.slice(0, Math.ceil(values.length / 2))];

const lowestOf = (length) => -Math.floor(length / 2);

/** [subcarrier, value] pairs for centred values. */
const bySubcarrier = (values) => values.map((value, index) => [lowestOf(values.length) + index, value]);

function subcarrierChart(label, length, yTitle, low, high) {
  const x = linearAxis(lowestOf(length) - 0.5, lowestOf(length) + length - 0.5, 5);
  return new Chart({ label, width: WIDTH, height: 140, margin: [4, 4, 30, 42], x, y: linearAxis(low, high), xTitle: "subcarrier", yTitle });
}

/** A single carrier spans the whole band, so there no subcarrier has anything of its own. */
export function responsePlot(probe, singleCarrier) {
  const [gain_db, estimated_gain_db] = [probe.gain_db, probe.estimated_gain_db].map(centred);
  const slot = singleCarrier ? [] : centred(probe.slot);
  const [weakest, strongest] = [Math.min(...gain_db), Math.max(...gain_db)];
  // The scale follows the true gain alone, so it holds still while the SNR moves.
  const floor = Math.max(weakest - 5, strongest - 45);
  const label = `Gain of ${gain_db.length} subcarriers, from ${fixed(weakest, 1)} to ${fixed(strongest, 1)} dB, and what each carries`;
  const chart = subcarrierChart(label, gain_db.length, "gain, dB", floor, strongest + 3);
  const [last, width] = [Math.max(1, ...slot), chart.width / gain_db.length];
  bySubcarrier(slot).forEach(([subcarrier, first], index) => {
    const [x, y] = [chart.x(subcarrier - 0.5), chart.y(gain_db[index])];
    const bar = { x, y, width, height: Math.max(0, chart.height - y), "shape-rendering": "crispEdges" };
    if (first >= 0) chart.add("rect", { ...bar, class: "solid series-0", opacity: 0.9 - (0.72 * first) / last });
    if (first === PILOT) chart.add("rect", { ...bar, class: "solid series-1" });
  });
  chart.add("path", { class: "trace ink", d: chart.path(bySubcarrier(gain_db)) });
  chart.add("path", { class: "trace dashed series-3", d: chart.path(bySubcarrier(estimated_gain_db)) });
  const shades = [0.9, 0.5, 0.2].map((opacity, index) => block("series-0", opacity, 6 * index, 6));
  const entries = [
    ["true", lineSample("ink")],
    ["estimated", lineSample("dashed series-3")],
    slot.includes(PILOT) && ["pilot", block("series-1", 1, 8, 2)],
    slot.includes(0) && ["data, first to last", shades],
    slot.includes(EMPTY) && ["empty", svg("rect", { class: "hollow", x: 1, y: 1, width: 16, height: 10 })],
  ];
  return [chart.element, legend(entries.filter(Boolean))];
}

export function spectrumPlot({ spectrum_db, received_spectrum_db }) {
  const spectra = [spectrum_db, received_spectrum_db].map(centred);
  const [least, most] = [Math.min(...spectra.flat()), Math.max(...spectra.flat())];
  const chart = subcarrierChart("The spectrum as sent, and as it reached rx", spectrum_db.length, "power, dB", Math.max(least, most - SPECTRUM_RANGE_DB) - 3, most + 3);
  const styles = ["series-0", "series-1"];
  spectra.forEach((levels, index) => chart.add("path", { class: `trace thin ${styles[index]}`, d: chart.path(bySubcarrier(levels)) }));
  return [chart.element, legend(["sent", "at rx"].map((name, index) => [name, lineSample(styles[index])]))];
}

/** `allocation` is null for a scheme that sends no bits. */
export function importancePlot(importance, allocation) {
  const ranked = [...importance.keys()].sort((a, b) => importance[b] - importance[a]);
  const funded = allocation ? ranked.findLastIndex((index) => allocation[index] > 0) + 1 : ranked.length;
  const shown = ranked.slice(0, Math.max(16, Math.ceil(1.2 * funded)));
  const top = importance[shown[0]];
  const bottom = Math.min(Math.max(importance[shown.at(-1)], top / 1e4), top / 10);
  const y = logAxis(bottom / 1.3, 1.5 * top);
  const chart = new Chart({
    label: `Importance of the top ${shown.length} of ${ranked.length} features${allocation ? ", and the bits given to each" : ""}`,
    width: WIDTH,
    height: 140,
    margin: [4, 18, 30, 42],
    x: linearAxis(0.5, shown.length + 0.5),
    y,
    xTitle: `rank by importance, of ${ranked.length}`,
  });
  const entries = [["importance", lineSample("series-1")]];
  if (allocation) {
    const most = Math.max(4, ...allocation);
    const level = (bits) => chart.height * (1 - (0.92 * bits) / most);
    const steps = shown.map((index, rank) => `V${level(allocation[index])}H${chart.x(rank + 1.5)}`).join("");
    chart.add("path", { class: "solid series-0", opacity: 0.45, d: `M0 ${chart.height}${steps}V${chart.height}z` });
    for (let bits = 0; bits <= most; bits += most > 4 ? 2 : 1) {
      chart.frame.append(text(String(bits), { x: chart.width + 9, y: level(bits), dy: "0.35em" }));
    }
    entries.push(["bits (right axis)", block("series-0", 0.45)]);
  }
  chart.add("path", { class: "trace series-1", d: chart.path(shown.map((index, rank) => [rank + 1, importance[index]])) });
  return [chart.element, legend(entries)];
}
