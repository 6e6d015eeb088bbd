// One scheme's result: what arrived, what it cost, and what the radio saw.

import { html, setChildren } from "./dom.js";
import { assignments, count, fixed, percent, plural, short } from "./format.js";
import { constellationPlot, importancePlot, responsePlot } from "./plots.js";

let serial = 0;

export class Card {
  id = ++serial;
  error = null;
  failed = false;

  constructor(scheme) {
    this.scheme = scheme;
    this.element = html("article", { class: "card panel", "aria-label": `${scheme.scheme} ${scheme.profile}` });
    setChildren(this.element, this.#header(null, html("p", { class: "hint" }, "Sending…")));
  }

  /** `sent` is the URL of the picture as tx read it, if the scheme takes one. */
  show(job, reply, sent) {
    Object.assign(this, { error: null, failed: reply.failed });
    const idealised = reply.idealised.map((name) => html("p", {}, badge("warn", `idealised: ${name}`)));
    setChildren(
      this.element,
      this.#header(outcome(reply), html("p", { class: "hint conditions" }, conditions(job)), idealised),
      html("section", {}, sent && pictures(reply, sent), mask(reply, sent), classes(reply.prediction), payload(reply.payload)),
      section("Cost", cost(reply.cost)),
      radio(reply),
      reply.probe && section("Channel response", responsePlot(reply.probe, this.scheme.single_carrier)),
      reply.features?.importance.length > 0 && features(reply.features),
    );
  }

  showError(message) {
    Object.assign(this, { error: message, failed: false });
    setChildren(this.element, this.#header(null, html("p", { class: "error" }, message)));
  }

  #header(status, ...lines) {
    const title = html("h3", {}, `${this.scheme.scheme} `, html("span", {}, this.scheme.profile));
    return html("header", {}, html("div", { class: "title-row" }, title, status), lines);
  }
}

const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);
const section = (title, ...content) => html("section", {}, html("h4", {}, title), content);
const figure = (content, caption) => html("figure", {}, content, html("figcaption", {}, caption));
const png = (base64, alt) => html("img", { src: `data:image/png;base64,${base64}`, alt });

/** A list of names and values, without those that do not apply. */
function facts(entries, kind = "facts") {
  const known = Object.entries(entries).filter(([, value]) => value);
  return html("dl", { class: kind }, known.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

function outcome({ failed, prediction }) {
  if (failed) return badge("bad", "failed");
  return prediction?.label === prediction?.clean_label ? badge("good", "arrived") : badge("warn", "class changed");
}

function conditions({ fields, settings }) {
  const parts = [
    fields.channel,
    fields.snr_db && `${short(Number(fields.snr_db), 6)} dB`,
    fields.crossover && `crossover ${fields.crossover}`,
    `seed ${fields.seed}`,
    assignments(settings),
  ];
  return parts.filter(Boolean).join(" · ");
}

function pictures({ image, prediction }, sent) {
  const received = image ? png(image.png_base64, "The received picture") : verdict(prediction);
  const pair = [figure(html("img", { src: sent, alt: "The sent picture" }), "Sent"), figure(received, "Received")];
  return [html("div", { class: "pair" }, pair), image && quality(image)];
}

const quality = ({ psnr_db, ms_ssim }) =>
  facts({ PSNR: psnr_db === null ? "exact" : `${fixed(psnr_db, 1)} dB`, "MS-SSIM": ms_ssim !== null && fixed(ms_ssim, 3) });

function verdict({ label, probability, clean_label }) {
  const tone = label === clean_label ? "good" : "bad";
  return html("div", { class: `verdict ${tone}` }, html("b", {}, label ?? "lost"), label !== null && percent(probability));
}

function mask({ image }, sent) {
  if (!image?.mask_png_base64) return null;
  const layers = html("div", { class: "stack" }, html("img", { src: sent, alt: "" }), png(image.mask_png_base64, "The mask"));
  const note = html("p", { class: "hint" }, "Black patches were left out, and rx inpaints them. Their pattern is the payload.");
  return html("div", { class: "aside" }, layers, html("div", {}, html("h4", {}, "Mask at rx"), note));
}

function classes(prediction) {
  if (!prediction) return null;
  const rows = prediction.top.map(({ label, probability }) =>
    html("li", {}, html("span", {}, label), html("progress", { value: probability, "aria-hidden": "true" }), html("span", {}, percent(probability))),
  );
  const note = prediction.label === null ? "No class arrived. " : prediction.label === prediction.clean_label ? null : "The class changed on the way. ";
  return [
    html("h4", {}, "Top classes"),
    rows.length > 0 && html("ol", { class: "classes" }, rows),
    note && html("p", { class: "notice" }, `${note}At tx it is “${prediction.clean_label}”.`),
  ];
}

function payload(result) {
  if (!result) return null;
  const title = html("h4", {}, "Payload");
  if (!result.ok) {
    const errors = `${count(result.bit_errors)} of ${plural(result.num_bits, "bit")}`;
    return [title, html("p", { class: "notice" }, `Lost: its CRC failed. Scored as ${errors} wrong.`)];
  }
  const bytes = Uint8Array.from(atob(result.base64), (character) => character.charCodeAt(0));
  return [title, html("p", { class: "message", dir: "auto" }, new TextDecoder().decode(bytes))];
}

function cost(spent) {
  return [
    facts({ "Channel uses": count(spent.channel_uses), "Pilot uses": count(spent.pilot_uses) }, "headline pair"),
    facts({
      "Source bits": count(spent.source_bits),
      "Side bits": count(spent.side_bits),
      "Coded bits": count(spent.coded_bits),
      "Feedback bits": count(spent.feedback_bits),
    }),
  ];
}

function radio({ link, probe }) {
  const list = facts({
    Modulation: link.modulation ?? "analog",
    Code: link.code,
    "SNR at rx": link.estimated_snr_db !== null && `${fixed(link.estimated_snr_db, 1)} dB`,
    "Raw BER": link.raw_ber !== null && short(link.raw_ber, 2),
    "Sent again": link.retransmissions > 0 && count(link.retransmissions),
  });
  if (!probe) return section("Link", list);
  const [plot, caption] = constellationPlot(probe.constellation);
  return section("Constellation", html("div", { class: "scatter" }, plot, list), caption);
}

function features({ importance, allocation, distortion }) {
  const title = allocation ? "Importance against bits" : "Importance";
  return section(title, importancePlot(importance, allocation), facts({ Distortion: short(distortion) }));
}
