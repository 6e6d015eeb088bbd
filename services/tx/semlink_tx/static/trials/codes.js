// Curves that compare channel codes. Left to itself, the link would hide the difference behind retries and adaptive modulation.

import { wordsOf } from "../catalogue.js";
import { commonOf, PAYLOAD_BITS } from "./draft.js";

/** These stand for a whole link, and not for one code. */
const NOT_CODES = ["auto", "capacity"];

/** With its two CRCs, this payload fills whole codewords of each rate-1/2 802.11n code. A short one would lower their rates. */
export const CODES_ALONE = { channel: "awgn", [PAYLOAD_BITS]: "1888", modulation: "qpsk", max_retransmissions: "0" };
/** Across the waterfalls of QPSK, from rate 1/3 to 5/6. */
export const WATERFALL_SNR_DB = "-1:7:0.5";

/** Whether the draft sends payloads alone, under two or more codes. */
export function comparesCodes(catalogue, draft) {
  const { code = "" } = commonOf(draft);
  const schemes = draft.curves.map((curve) => catalogue.scheme(curve.scheme));
  if (!schemes.every((scheme) => scheme?.fields.includes("code") && !scheme.needs_image)) return false;
  const codes = draft.curves.flatMap(({ fields }, index) => wordsOf(fields.code || code || schemes[index].defaults.code));
  const isAsked = code || draft.curves.some(({ fields }) => fields.code);
  return Boolean(isAsked) && new Set(codes).size > 1 && !codes.some((name) => NOT_CODES.includes(name));
}
