// The numbers behind a plot, and their table.

import { table } from "../dom.js";
import { count, isTrue, percent, short, typed } from "../format.js";

const USES = ["channel_uses", "pilot_uses", "total_uses"];

export const infoOf = ({ results, metric }) => results.metric_info[metric] ?? { title: metric ?? "", kind: "mean" };

export const valueTitle = (view) => `${infoOf(view).title}${view.paired ? ", difference" : ""}`;

export const countsPilots = ({ settings, fields }) => isTrue(settings.count_pilots ?? fields.count_pilots);

export const interval = ({ low, high }) => (low === null ? "no interval" : `${short(low, 4)} to ${short(high, 4)}`);

/** The points that have a value of the metric, or their paired differences. A plot draws `y`, and a bar from `bottom` to `high`. */
export function measured({ results, metric, paired, intervals }) {
  const rows = (paired ? results.differences : results.points).filter((row) => row.metrics[metric]);
  return rows.map((row) => {
    const found = row.metrics[metric];
    return { ...row, ...found, x: row.x ?? "all", y: found.mean, bottom: intervals ? found.low : null };
  });
}

/** A trial stored by 0.4.0 or before has no total_uses, but has its two parts. */
export function meanCost({ metrics }, cost) {
  const parts = cost === "total_uses" ? ["channel_uses", "pilot_uses"] : [cost];
  return parts.every((part) => metrics[part]) ? parts.reduce((sum, part) => sum + metrics[part].mean, 0) : undefined;
}

/** The points that have the metric, each placed at its mean cost, as semlink.trials.cost_axis places them. */
export function atCost(results, metric, cost) {
  const points = results.points.map((point) => ({ ...point, x: meanCost(point, cost) })).filter((point) => point.metrics[metric]);
  return { ...results, x: `measured_${cost}`, points };
}

export function curvesTable(view) {
  const { results, metric, against, paired, quoted } = view;
  const wanted = [...new Set([...USES, "bandwidth_ratio_with_pilots", against])];
  const costs = paired ? [] : wanted.filter((name) => name !== metric && results.metrics.includes(name));
  const found = measured(view);
  const hasLosses = !paired && found.some((row) => row.arrived !== null || (row.loss_rate === 1 && metric === results.metrics[0]));
  const lossTitles = hasLosses ? ["Lost", "Mean if not lost"] : [];
  const titles = ["Curve", results.x ?? "", "Frames", valueTitle(view), "95% interval", ...lossTitles, ...costs.map((name) => infoOf({ results, metric: name }).title)];
  const own = found.map((row) => {
    const spent = costs.map((name) => (!row.metrics[name] ? "" : USES.includes(name) ? count(row.metrics[name].mean) : short(row.metrics[name].mean, 4)));
    const frames = `${count(row.frames)}${row.finished === false ? " so far" : ""}`;
    const losses = hasLosses ? [row.loss_rate === null ? "" : percent(row.loss_rate), row.arrived === null ? "" : short(row.arrived, 4)] : [];
    return [row.curve, typed(results.x, row.x), frames, short(row.mean, 4), interval(row), ...losses, ...spent];
  });
  const published = quoted.flatMap(({ name, points, x: field }) =>
    points.map(([x, y]) => [`${name} (quoted)`, field === results.x ? typed(field, x) : `ratio ${short(x, 3)}`, "", short(y, 4)]),
  );
  return table(titles, [...own, ...published]);
}
