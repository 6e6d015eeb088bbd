// Small pieces that cards and pictures share.

import { html } from "../dom.js";
import { short } from "../format.js";

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const section = (title, ...content) => html("section", {}, html("h4", {}, title), content);

export const saveButton = (text, onclick, label) =>
  Object.assign(html("button", { type: "button", class: "small", "aria-label": label }, text), { onclick });

/** A list of names and values, without those that do not apply. */
export function facts(entries, kind = "facts") {
  const known = Object.entries(entries).filter(([, value]) => value);
  return html("dl", { class: kind }, known.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

/** The reply's metrics of one kind of source. `metrics` are the catalogue's; a recording has none. */
export function scores(reply, kind, metrics = {}) {
  const own = Object.entries(reply.metrics).filter(([name]) => metrics[name]?.needs === kind && !(name in reply[kind]));
  return own.length > 0 && facts(Object.fromEntries(own.map(([name, value]) => [metrics[name].title, short(value)])));
}
