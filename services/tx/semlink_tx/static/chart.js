// Axes for SVG charts: scales, ticks, the frame, and a legend.

import { html, svg } from "./dom.js";
import { short } from "./format.js";

/** An axis is its `ticks`, their `text`, and `share`, which places a value between 0 and 1. */
export function linearAxis(low, high, wanted = 4) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.75 * rough);
  const ticks = [];
  for (let index = Math.ceil(low / step - 1e-9); index <= high / step + 1e-9; index++) ticks.push(index * step);
  return { ticks, text: (value) => short(value, 5), share: (value) => (value - low) / (high - low) };
}

/** Values below `low`, zero among them, sit on its edge. */
export function logAxis(low, high) {
  const [from, to] = [Math.log10(low), Math.log10(high)];
  const factors = to - from < 2.5 ? [1, 3] : [1];
  const decades = Array.from({ length: Math.ceil(to - from) + 1 }, (_, index) => 10 ** (Math.floor(from) + index));
  const ticks = decades.flatMap((decade) => factors.map((factor) => factor * decade)).filter((tick) => low <= tick && tick <= high);
  return { ticks, text: short, share: (value) => (Math.log10(Math.max(value, low)) - from) / (to - from) };
}

export function categoryAxis(names) {
  return { ticks: names, text: String, share: (name) => (names.indexOf(name) + 0.5) / names.length };
}

/** A linear axis with a little room around the values, even if they are all the same. */
export function axisAround(values, wanted) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = (high - low) * 0.05 || Math.abs(high) * 0.05 || 1;
  return linearAxis(low - room, high + room, wanted);
}

export class Chart {
  /** `margin` is [top, right, bottom, left]. `x.upright` turns its ticks' text. `add` clips marks to the plot. */
  constructor({ label, width, height, margin, x, y, xTitle, yTitle }) {
    const [top, right, bottom, left] = margin;
    this.width = width - left - right;
    this.height = height - top - bottom;
    this.x = (value) => round(x.share(value) * this.width);
    this.y = (value) => round((1 - y.share(value)) * this.height);
    this.area = svg("svg", { width: this.width, height: this.height });
    this.frame = svg(
      "g",
      { transform: `translate(${left} ${top})` },
      svg("rect", { class: "ground", width: this.width, height: this.height, rx: 3 }),
      x.ticks.map((tick) => [
        svg("path", { class: "grid", d: `M${this.x(tick)} 0V${this.height}` }),
        text(x.text(tick), x.upright ? upright(this.x(tick), this.height + 4) : { x: this.x(tick), y: this.height, dy: "1.25em" }),
      ]),
      y.ticks.map((tick) => [
        svg("path", { class: "grid", d: `M0 ${this.y(tick)}H${this.width}` }),
        text(y.text(tick), { x: -4, y: this.y(tick), dy: "0.35em", "text-anchor": "end" }),
      ]),
      xTitle && text(xTitle, { x: this.width / 2, y: this.height + bottom - 3 }),
      yTitle && text(yTitle, { transform: `translate(${-left} ${this.height / 2}) rotate(-90)`, dy: "0.9em" }),
      this.area,
    );
    this.element = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, this.frame);
  }

  add(tag, attributes, ...children) {
    this.area.append(svg(tag, attributes, ...children));
  }

  /** The path through [x, y] pairs. */
  path(points) {
    return points.map(([x, y], index) => `${index ? "L" : "M"}${this.x(x)} ${this.y(y)}`).join("");
  }
}

const upright = (x, y) => ({ transform: `translate(${x} ${y}) rotate(-90)`, dy: "0.35em", "text-anchor": "end" });

const round = (value) => Math.round(100 * value) / 100;

export const text = (content, attributes) => svg("text", { "text-anchor": "middle", ...attributes }, content);

/** Entries are a name and the marks that stand for it, drawn in a box of 18 by 12. */
export function legend(entries) {
  const sample = (marks) => svg("svg", { width: 18, height: 12, "aria-hidden": "true" }, marks);
  return html("ul", { class: "legend" }, entries.map(([name, ...marks]) => html("li", {}, sample(marks), name)));
}

export const lineSample = (style) => svg("path", { class: `trace ${style}`, d: "M0 6H18" });
