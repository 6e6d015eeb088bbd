// A draft is the trial form's contents as plain text. These turn one into a trial's specification, and back.
//
//   { name, dataset, frames, seed, errors, width, watched, keep, x, values, shared: {field: text},
//     curves: [{ name, scheme: "bits tuned", fields: {field: text} }] }

import { nameOf, wordsOf } from "../catalogue.js";
import { assignments, typed } from "../format.js";
import { parseValues, WHOLE_FIELDS } from "./values.js";

export const PAYLOAD_BITS = "payload_bits";
export const SCHEME_FIELDS = ["scheme", "profile"];
/** The longest name that tx takes for a curve. */
const MAX_NAME_LENGTH = 120;

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
const only = (object, keep) => Object.fromEntries(Object.entries(object).filter(([name, value]) => keep(value, name)));

/** The schema of every field that a trial takes. A scheme may have its own choices for one. */
export const trialSchemas = ({ fields, trials }, scheme) =>
  only({ ...fields, ...scheme?.own_schemas, [PAYLOAD_BITS]: trials.payload_bits }, (_, name) => !trials.refused.includes(name));

/** The first of the curves' schemes that sends a data set's sources. */
export const leadingScheme = (catalogue, curves) => curves.map(({ scheme }) => catalogue.scheme(scheme)).find((one) => one && one.source_kind !== "payload");

export const defaultName = ({ scheme, fields }) =>
  [scheme, assignments(only(fields, Boolean))].filter(Boolean).join(", ").slice(0, MAX_NAME_LENGTH);

/** What the curve takes of `common`, the fields of all curves. One with no scheme of its own takes them all. */
export function takenBy(catalogue, curve, common) {
  const scheme = catalogue.scheme(curve.scheme);
  if (!scheme) return common;
  const given = { ...common, ...curve.fields };
  const known = wordsOf(curve.fields.channel || common.channel || "").filter((name) => Object.hasOwn(catalogue.channels, name));
  const preset = catalogue.preset({ ...common, ...only(curve.fields, Boolean) });
  const channels = known.length ? known : (preset ? [preset] : Object.values(catalogue.numerologies)).map(({ channel }) => channel);
  const taken = Object.assign({}, ...channels.map((channel) => catalogue.honoured(scheme, channel, { ...common, ...only(curve.fields, Boolean) }, given)));
  if (scheme.takes_payload) taken[PAYLOAD_BITS] = common[PAYLOAD_BITS];
  return only(taken, (_, name) => name in common);
}

export const commonOf = ({ shared, x, values }) => ({ ...only(shared, Boolean), ...(x && { [x]: values || " " }) });

/** Throws, in the form's words, at what tx would refuse less clearly. The data set is left to the caller. */
export function specificationOf(catalogue, draft) {
  const [schemas, common] = [trialSchemas(catalogue), commonOf(draft)];
  if (!draft.curves.length) throw new Error("Add at least one curve.");
  if (draft.shared[draft.x]) throw new Error(`${draft.x} is swept, so remove it from the settings for all curves.`);
  const lists = mapValues(common, (text, name) =>
    parseValues(name, schemas[name] ?? {}, text, name === draft.x ? "Values" : name, catalogue.limits.points),
  );
  if (draft.x && !lists[draft.x].length) throw new Error(`Values: give those of ${draft.x} to sweep.`);
  const grid = only(lists, (values, name) => values.length > 1 || name === draft.x);
  const unused = Object.keys(common).find((name) => !draft.curves.some((curve) => name in takenBy(catalogue, curve, common)));
  const needed = unused && catalogue.neededFor(unused, common);
  if (needed) throw new Error(`${unused} needs ${needed}: add that setting, or remove ${unused}.`);
  if (unused) throw new Error(`No curve takes ${unused} on this channel: remove it, or change the curves.`);
  const stop = { errors: whole(draft.errors), width: draft.width ? Number(draft.width) : undefined, metric: draft.watched || undefined };
  return {
    name: draft.name,
    seed: whole(draft.seed),
    frames: whole(draft.frames),
    stop: Object.values(stop).some((value) => value !== undefined) ? stop : undefined,
    fields: mapValues(only(lists, (_, name) => !(name in grid)), ([value]) => value),
    grid,
    x: draft.x || undefined,
    series: draft.curves.map((curve, index) => seriesOf(catalogue, curve, index, common, grid)),
  };
}

const whole = (text) => (!text ? undefined : Number.isSafeInteger(Number(text)) ? Number(text) : JSON.rawJSON(String(BigInt(text))));

/** In a series, null takes a common field away. */
function seriesOf(catalogue, curve, index, common, grid) {
  const clash = Object.keys(grid).find((name) => curve.fields[name] || (curve.scheme && SCHEME_FIELDS.includes(name)));
  if (clash) throw new Error(`Curve ${index + 1}: ${clash} is swept, so the curve cannot fix it too.`);
  const taken = takenBy(catalogue, curve, common);
  const narrowed = mapValues(only(common, (text, name) => taken[name] !== text), (_, name) => taken[name] ?? null);
  const { scheme, profile } = catalogue.scheme(curve.scheme) ?? {};
  return { name: curve.name || defaultName(curve) || undefined, ...narrowed, ...mapValues(curve.fields, (text) => text || null), ...(scheme && { scheme, profile }) };
}

const asText = (value, name) => (value === null ? "" : [value].flat().map((one) => typed(name, one)).join(WHOLE_FIELDS.includes(name) ? "; " : ", "));

/** The draft that runs this trial again. */
export function draftOf(catalogue, { spec, results }) {
  const { x } = results;
  const curves = (spec.series.length ? spec.series : [{}]).map((series) => curveOf(spec, series, results.points));
  const settled = (_, name) => name !== x && !(SCHEME_FIELDS.includes(name) && curves.every(({ scheme }) => scheme));
  const usedDefaults = only(spec.defaults, (_, name) => results.points.some(({ settings }) => catalogue.channels[settings.channel]?.fields.includes(name)));
  const draft = {
    ...mapValues({ name: spec.name, dataset: spec.dataset, frames: spec.frames, seed: spec.seed, x }, (value) => String(value ?? "")),
    ...mapValues({ errors: spec.stop?.errors, width: spec.stop?.width, watched: spec.stop?.metric }, (value) => String(value ?? "")),
    keep: Boolean(spec.keep),
    values: x ? asText(spec.grid[x], x) : "",
    shared: mapValues(only({ ...usedDefaults, ...spec.fields, ...spec.grid }, settled), asText),
    curves,
  };
  for (const curve of curves) {
    // What the form would do by itself is no setting of the curve's own.
    const taken = takenBy(catalogue, curve, commonOf(draft));
    curve.fields = only(curve.fields, (text, name) => text || name in taken);
    if (curve.name === defaultName(curve)) curve.name = "";
  }
  return draft;
}

/** A series may leave its scheme or profile to tx, and then its points say which ran. */
function curveOf(spec, { name, ...own }, points) {
  const { scheme, profile, ...fields } = own;
  const label = name || Object.keys(own).find((field) => own[field] !== null)?.concat("=");
  const isOwn = (point) =>
    (name ? point.curve === name || point.curve.startsWith(`${name}, `) : !label || point.curve.startsWith(label)) &&
    Object.entries(own).every(([field, value]) => String(point.fields[field] ?? null) === String(value) || typeof point.fields[field] === "number");
  const schemes = new Set(points.filter(isOwn).map(nameOf));
  const isSettled = schemes.size === 1 && !SCHEME_FIELDS.some((field) => field in spec.grid);
  return { name: name ?? "", scheme: isSettled ? [...schemes][0] : "", fields: mapValues(isSettled ? fields : own, asText) };
}
