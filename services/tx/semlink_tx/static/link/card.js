// One scheme's result: what arrived, what it cost, and what the radio saw.

import { nameOf } from "../catalogue.js";
import { html, setChildren } from "../dom.js";
import { save } from "../files.js";
import { assignments, count, fixed, short } from "../format.js";
import { mask, payload, sentAndClass, topClasses } from "./arrival.js";
import { clipArrival, releaseClips } from "./clip_arrival.js";
import { outcome, sentence, wasSent } from "./outcome.js";
import { badge, facts, saveButton, section } from "./parts.js";
import { constellationPlot, importancePlot, responsePlot, spectrumPlot, streamPlots } from "./plots.js";
import { sigmfArchive } from "./sigmf.js";
import { textArrival } from "./text_arrival.js";

let serial = 0;

export class Card {
  id = ++serial;
  error = null;
  result = null;
  /** While the stack downloads the scheme's model: how far it is. */
  download = null;
  /** How often it has asked again during a download. A new count makes a new job. */
  polls = 0;
  pollTimer = null;
  /** It outlives each result, so that it stays open. */
  #details = html("details");

  constructor(scheme, catalogue) {
    Object.assign(this, { scheme, catalogue });
    this.element = html("article", { class: "card panel", "aria-label": nameOf(scheme) });
    setChildren(this.element, this.#header(null, html("p", { class: "hint" }, "Sending…")));
  }

  show(result) {
    this.#become({ result });
    const { job, reply, sent, sentClip, classes } = result;
    const { tone, word } = outcome(result);
    const idealised = reply.idealised.map((name) => html("p", {}, badge("warn", `idealised: ${name}`)));
    const reason = reply.reason && html("p", { class: "notice" }, explanation(reply));
    const arrival = wasSent(reply) && [
      sentAndClass(reply, sent),
      topClasses(reply, job.task, classes),
      mask(reply),
      textArrival(reply, job.sentence?.text, this.catalogue.metrics),
      clipArrival(reply, sentClip, this.catalogue.metrics),
      payload(reply, job.payload),
    ];
    setChildren(
      this.element,
      this.#header(badge(tone, word), html("p", { class: "hint conditions" }, conditions(job)), idealised, reason),
      html("section", {}, arrival, reply.recordings && recordings(reply.recordings, job.name)),
      section("Cost", cost(reply.cost), this.#everything(reply)),
      wasSent(reply) && [
        radio(reply),
        reply.probe && section("Channel response", responsePlot(reply.probe, this.scheme.single_carrier)),
        reply.probe && section("Spectrum", spectrumPlot(reply.probe)),
        reply.features?.importance.length > 0 && features(reply.features),
      ],
    );
  }

  showError(message) {
    this.#become({ error: message });
    setChildren(this.element, this.#header(null, html("p", { class: "error" }, message)));
  }

  showDownload(progress) {
    this.#become({ download: sentence(progress) });
    setChildren(this.element, this.#header(badge("", "first use"), html("p", {}, this.download)));
  }

  #become(state) {
    releaseClips(this.element);
    Object.assign(this, { error: null, result: null, download: null }, state);
  }

  #header(status, ...lines) {
    const title = html("h3", {}, `${this.scheme.scheme} `, html("span", {}, this.scheme.profile));
    return html("header", {}, html("div", { class: "title-row" }, title, status), lines);
  }

  #everything(reply) {
    const titled = Object.entries(reply.metrics).map(([name, value]) => [this.catalogue.metrics[name]?.title ?? name, short(value, 4)]);
    return setChildren(
      this.#details,
      html("summary", {}, "All metrics"),
      reply.failed && html("p", { class: "hint" }, "What was lost is scored as the worst plain guess."),
      facts(Object.fromEntries(titled), "facts single"),
      saveButton("Save the reply", () => save(JSON.stringify(reply), `${nameOf(this.scheme)}.json`)),
    );
  }
}

/** Where nothing was sent, nothing was lost on the way, so only the cause is given. */
const explanation = (reply) => sentence(wasSent(reply) ? reply.reason : reply.reason.replace(/^the [a-z ]+ lost: /, ""));

function conditions({ fields, settings, picture, clip }) {
  const parts = [
    fields.channel,
    fields.snr_db && `${short(Number(fields.snr_db), 6)} dB`,
    fields.crossover && `crossover ${fields.crossover}`,
    `seed ${fields.seed}`,
    assignments(settings),
    (picture ?? clip)?.name,
  ];
  return parts.filter(Boolean).join(" · ");
}

function cost(spent) {
  return [
    facts({ "Channel uses": count(spent.channel_uses), "Pilot uses": count(spent.pilot_uses) }, "headline pair"),
    facts({
      "Total uses": count(spent.total_uses),
      Duration: spent.duration_ms && `${short(spent.duration_ms)} ms`,
      "Source bits": count(spent.source_bits),
      "Side bits": count(spent.side_bits),
      "Coded bits": count(spent.coded_bits),
      "Feedback bits": count(spent.feedback_bits),
    }),
  ];
}

function radio({ link, probe }) {
  const list = facts({
    Modulation: link.modulation,
    Code: link.code,
    Streams: link.num_streams > 1 && count(link.num_streams),
    "Est. SNR": link.estimated_snr_db !== null && `${fixed(link.estimated_snr_db, 1)} dB`,
    "Est. Doppler": link.estimated_doppler_hz !== null && `${short(link.estimated_doppler_hz, 2)} Hz`,
    "Raw BER": link.raw_ber !== null && short(link.raw_ber, 2),
    PAPR: link.papr_db !== null && `${fixed(link.papr_db, 1)} dB`,
    EVM: link.evm_db !== null && `${fixed(link.evm_db, 1)} dB`,
    "Sent again": link.retransmissions > 0 && count(link.retransmissions),
  });
  if (!probe?.constellation.length) return section("Link", list);
  if (probe.stream_constellations.length > 1) return section("Constellations", streamPlots(probe.stream_constellations), list);
  const [plot, caption] = constellationPlot(probe.constellation);
  return section("Constellation", html("div", { class: "scatter" }, plot, list), caption);
}

function features({ importance, allocation, distortion }) {
  const title = allocation ? "Importance against bits" : "Importance";
  return section(title, importancePlot(importance, allocation), facts({ Distortion: short(distortion) }));
}

function recordings(sides, name) {
  const buttons = Object.entries(sides).map(([side, recording]) => {
    const stem = `${name.replaceAll(" ", "-")}-${side}`;
    return saveButton(`${side}.sigmf`, () => save(sigmfArchive(stem, recording), `${stem}.sigmf`));
  });
  return [html("h4", {}, "Recordings"), html("div", { class: "actions" }, buttons)];
}
