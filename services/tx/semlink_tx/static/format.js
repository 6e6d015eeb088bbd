// Numbers as text.

const LOCALE = "en";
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

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const assignments = (fields) => Object.entries(fields).map(([name, value]) => `${name}=${value}`).join(", ");
