// What rx made of a transmission: the class, the mask and the payload.

import { html } from "../dom.js";
import { bytesOf, pngUrl, save } from "../files.js";
import { count, percent, plural, size, someOf } from "../format.js";
import { classChanged, wasSent } from "./outcome.js";
import { saveButton } from "./parts.js";

/** A longer payload is shown only in part. */
const SHOWN_CHARACTERS = 4000;

const figure = (content, caption) => html("figure", {}, content, html("figcaption", {}, caption));

/** For a scheme that returns no picture: the square that tx looked at, and the class that rx gave. */
export function sentAndClass({ image, prediction }, sent) {
  if (image || !prediction || !sent) return null;
  const { label, probability } = prediction;
  const tone = label === null || classChanged(prediction) ? "bad" : "";
  const verdict = html("div", { class: `verdict ${tone}` }, html("b", {}, label ?? "Lost"), label !== null && percent(probability));
  return html("div", { class: "pair" }, figure(html("img", { src: sent, alt: "The sent picture" }), "Sent"), figure(verdict, "Class at rx"));
}

export function topClasses({ prediction }, task, classes) {
  if (!prediction?.top.length) return null;
  const rows = prediction.top.map(({ label, probability }) =>
    html("li", {}, html("span", {}, label), html("progress", { value: probability, "aria-hidden": "true" }), html("span", {}, percent(probability))),
  );
  const scope = classes && `The task ${task} knows ${plural(classes.length, "class", "classes")}, and names one for any picture: ${someOf(classes)}.`;
  return [
    html("h4", {}, "Top classes"),
    html("ol", { class: "classes" }, rows),
    classChanged(prediction) && html("p", { class: "notice" }, `The class changed on the way. At tx it is “${prediction.clean_label}”.`),
    scope && html("p", { class: "hint" }, scope),
  ];
}

/** The mask stands alone, since rx never has the pixels under it. */
export function mask({ image, payload, carrier }) {
  if (!image?.mask_png_base64) return null;
  const note = payload?.ok
    ? "Black patches were left out, for rx to inpaint. Their pattern is the payload."
    : "It is damaged: this is what rx read, and not what tx sent.";
  const padding = carrier?.padded_to ? `, so the pattern goes on beyond what is shown, to ${size(...carrier.padded_to)}` : "";
  const room = carrier && `This picture holds up to ${plural(carrier.capacity_bits, "bit")}${padding}.`;
  const words = html("div", {}, html("h4", {}, "Mask at rx"), html("p", { class: "hint" }, note, " ", room));
  return html("div", { class: "aside" }, html("img", { class: "mask", src: pngUrl(image.mask_png_base64), alt: "The mask" }), words);
}

/** `given` says what kind of payload was sent. A recording does not say. */
export function payload(reply, given) {
  if (!reply.payload || !wasSent(reply)) return null;
  const { ok, base64, num_bits, bit_errors } = reply.payload;
  const wrong = bit_errors > 0 && `${count(bit_errors)} of ${plural(num_bits, "bit")}`;
  if (!ok) return [html("h4", {}, "Payload"), html("p", { class: "notice" }, "Lost.", wrong && ` Scored as ${wrong} wrong.`)];
  const bytes = bytesOf(base64);
  const isBits = given?.kind === "bits" || num_bits % 8 > 0;
  const text = isBits ? bitString(bytes, num_bits) : given?.kind === "file" ? null : asText(bytes);
  const saving = () => save(isBits ? text : bytes, given?.name ?? (text === null ? "payload.bin" : "payload.txt"));
  const shown = text?.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text;
  return [
    html("div", { class: "title-row" }, html("h4", {}, "Payload"), saveButton("Save", saving, "Save the payload")),
    html("p", { class: "message", dir: "auto" }, shown ?? [given?.name, plural(bytes.length, "byte")].filter(Boolean).join(", ")),
    wrong && html("p", { class: "error" }, `Its CRC passed, yet ${wrong} are wrong.`),
  ];
}

const bitString = (bytes, length) => Array.from(bytes, (byte) => byte.toString(2).padStart(8, "0")).join("").slice(0, length);

function asText(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}
