// Small pieces that cards and pictures share.

import { html } from "../dom.js";

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

export const section = (title, ...content) => html("section", {}, html("h4", {}, title), content);

export const saveButton = (text, onclick, label) =>
  Object.assign(html("button", { type: "button", class: "small", "aria-label": label }, text), { onclick });

/** A list of names and values, without those that do not apply. */
export function facts(entries, kind = "facts") {
  const known = Object.entries(entries).filter(([, value]) => value);
  return html("dl", { class: kind }, known.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}
