// Building elements. A string child becomes a text node, so nothing that a user wrote is ever read as markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

/** Children may be nested lists; null, false and "" among them are left out. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Each row begins with its name. */
export function table(titles, rows) {
  const head = html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)));
  const body = rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells.map((cell) => html("td", {}, cell))));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, body));
}

/** A name such as max_channel_uses, which may break after its underscores and nowhere else. */
export const breakable = (name) => name.split(/(?<=_)/).map((part, index) => [index > 0 && html("wbr"), part]);

/** Leaves equal text alone, so that a screen reader does not repeat a live region. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Offers [value, label] pairs. The choice stays if it can, and an open menu is not disturbed for nothing. */
export function setOptions(select, options) {
  const current = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(current) === JSON.stringify(options)) return;
  const chosen = select.value;
  setChildren(select, options.map(([value, label]) => html("option", { value, selected: value === chosen }, label)));
}

/** The first visible control of these forms that holds a bad value, and a line that says so. */
export function firstFault(...forms) {
  const controls = forms.flatMap((form) => [...form.querySelectorAll("input, select")]);
  const control = controls.find((one) => !one.validity.valid && !one.closest("[hidden]"));
  if (!control) return null;
  const label = control.ariaLabel ?? [...control.labels].at(-1).textContent;
  return { control, message: `${label}: ${control.validity.patternMismatch ? control.title : control.validationMessage}` };
}
