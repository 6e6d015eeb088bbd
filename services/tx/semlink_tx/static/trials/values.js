// A list of values as `semlink sweep` reads it: "0, 5, 10", or the range "0:20:5" with both its ends.

import { isNumeric } from "../catalogue.js";

const NUMBER = String.raw`([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)`;
const RANGE = new RegExp(`^${NUMBER}:${NUMBER}(?::${NUMBER})?$`, "i");
/** Their values hold commas. */
export const WHOLE_FIELDS = ["taps", "metrics"];
/** So that 0.1 + 0.2 is 0.3. */
const tidy = (value) => Number(value.toFixed(12));

/** `label` names the control in an error. Several values of a whole field have semicolons between them. */
export function parseValues(field, schema, text, label, most) {
  const trimmed = (parts) => parts.map((part) => part.trim()).filter(Boolean);
  if (WHOLE_FIELDS.includes(field)) return trimmed(text.split(";"));
  if (!isNumeric(schema) && schema.format !== "ratio") return trimmed(text.split(/[,;]/));
  const words = trimmed(text.replace(/[−–]/g, "-").replace(/\s*([:/])\s*/g, "$1").split(/[\s,;]+/));
  return words.flatMap((word) => {
    if (RANGE.test(word)) return range(word, label, most);
    if (schema.format === "ratio") return word;
    if (!new RegExp(`^${NUMBER}$`, "i").test(word)) throw new Error(`${label}: “${word}” is not a number, or a range such as 0:20:5.`);
    return Number(word);
  });
}

function range(word, label, most) {
  const [start, stop, step] = word.match(RANGE).slice(1).map((part) => Number(part ?? 1));
  const steps = Math.floor(tidy((stop - start) / step));
  if (!(steps >= 0 && steps < most)) throw new Error(`${label}: the range ${word} must be START:STOP:STEP, with 1 to ${most} values.`);
  return Array.from({ length: steps + 1 }, (_, index) => tidy(start + index * step));
}
