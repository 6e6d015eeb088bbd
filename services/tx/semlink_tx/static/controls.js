// The control for a field, built from its schema.

import { isNumeric } from "./catalogue.js";
import { breakable, html } from "./dom.js";

let serial = 0;

/** The limits of a field's schema, as the attributes of a number input. */
export const limitsOf = (schema) => ({ min: schema.minimum ?? schema.exclusiveMinimum, max: schema.maximum });

export const choicesOf = (schema) => schema.enum ?? (schema.type === "boolean" ? ["true", "false"] : null);

/** What tx says of one of a field's values: its `title` and `summary`, or nothing. */
export const explanationOf = ({ explanations = {} }, value) => (Object.hasOwn(explanations, value) ? explanations[value] : {});

/** A value as a menu has it, such as "awgn · noise alone". */
export const choiceText = (schema, value) => [value, explanationOf(schema, value).title].filter(Boolean).join(" · ");

/** The field's name in words, over the one that the API and the commands take. A name that other controls have too is no label. */
export function fieldLabel(name, schema, control, isUnique = true) {
  const label = (content) => html("label", { for: control.id }, content);
  const code = html("code", {}, breakable(name));
  return html("div", { class: "field-label", title: schema.description }, schema.title && label(schema.title), isUnique ? label(code) : html("span", {}, code));
}

/** The control, and after it the list of its suggestions if it has one. With `several`, it takes a list as text. */
export function fieldControl(schema, attributes, several = false) {
  const common = { id: `control-${++serial}`, title: schema.description, ...attributes };
  const options = (values) => values.map((value) => html("option", { value }, choiceText(schema, String(value))));
  if (choicesOf(schema) && !several) return [html("select", common, html("option", { value: "" }), options(choicesOf(schema)))];
  const numeric = isNumeric(schema) && !several && { type: "number", step: schema.type === "number" && "any", ...limitsOf(schema) };
  const suggestions = choicesOf(schema) ?? schema.examples;
  const list = suggestions && html("datalist", { id: `${common.id}-suggestions` }, options(suggestions));
  return [html("input", { ...common, ...numeric, list: list?.id, autocapitalize: "off", spellcheck: "false" }), list];
}

/** A control takes even a value that it would drop, for tx to judge, so that an address is never changed in silence. */
export function setValue(control, value) {
  control.value = value;
  if (control.value === String(value)) return;
  if (control.options) control.append(new Option(value, value, false, true));
  else Object.assign(control, { type: "text", value });
}

export function setPlaceholder(control, text) {
  if (control.options) control.options[0].textContent = `(${text})`;
  else control.placeholder = text;
}

/** [group, names] pairs, in the catalogue's order. */
export const inGroups = (names, schemas) => [...Map.groupBy(names, (name) => schemas[name].group)];
