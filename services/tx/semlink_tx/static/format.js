// Numbers as text.

const LOCALE = "en";
const MAX_DENOMINATOR = 1000;
const CODE_RATE_DENOMINATORS = Array.from({ length: 15 }, (_, index) => index + 2);
const withMinus = (text) => text.replace(/^-/, "−");

export const count = (value) => value.toLocaleString(LOCALE, { maximumFractionDigits: 0 });

export const fixed = (value, digits) => withMinus(value.toFixed(digits));

export const percent = (share) => `${fixed(100 * share, 1)}%`;

/** To a few significant digits, and in scientific notation if tiny. Anything but a number passes as text. */
export function short(value, digits = 3) {
  if (typeof value !== "number") return String(value);
  if (Math.abs(value) >= 10 ** digits) return withMinus(count(value));
  const notation = value !== 0 && Math.abs(value) < 1e-3 ? "scientific" : "standard";
  return withMinus((value || 0).toLocaleString(LOCALE, { maximumSignificantDigits: digits, notation }).toLowerCase());
}

/** A measured bandwidth ratio, as in "0.0831 (1/12.0)". */
export const ratio = (value) => `${short(value)}${value > 0 && value < 1 ? ` (1/${fixed(1 / value, 1)})` : ""}`;

/** A field's value as a user would type it: a bandwidth ratio of 0.0625 is 1/16, and a code rate of 0.75 is 3/4. */
export function typed(field, value) {
  if (field === "code_rate") {
    const below = CODE_RATE_DENOMINATORS.find((whole) => Math.round(value * whole) / whole === value);
    if (below) return `${Math.round(value * below)}/${below}`;
  }
  const denominator = Math.round(1 / value);
  const isFraction = field === "bandwidth_ratio" && denominator > 1 && denominator <= MAX_DENOMINATOR && 1 / denominator === value;
  return isFraction ? `1/${denominator}` : String(value);
}

/** A default as a user would type it: 3500000000 is 3.5e9. */
export const compact = (field, value) => (value >= 1e6 ? Number(value).toExponential().replace("e+", "e") : typed(field, value));

/** Whether a field that is a switch is on, however it was typed. */
export const isTrue = (value) => /^(true|t|yes|y|on|1)$/i.test(String(value).trim());

export const plural = (number, noun, many = `${noun}s`) => `${count(number)} ${number === 1 ? noun : many}`;

export const megabytes = (bytes) => `${count(bytes / 2 ** 20)} MB`;

export const size = (width, height) => `${width}×${height}`;

export const when = (date) => new Date(date).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const someOf = (names, most = 10) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${count(names.length - most)} more` : "");

export const assignments = (fields) => Object.entries(fields).map(([name, value]) => `${name}=${typed(name, value)}`).join(", ");
