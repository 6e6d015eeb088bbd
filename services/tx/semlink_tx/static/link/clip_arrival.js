// A clip as it was sent and as it arrived, each with a player.

import { html } from "../dom.js";
import { bytesOf, save } from "../files.js";
import { count, short } from "../format.js";
import { saveButton, scores } from "./parts.js";

/** `sent` is the WAV file of what tx sent. A recording has none. */
export function clipArrival(reply, sent, metrics) {
  if (!reply.audio) return null;
  const { lost, wav_base64, duration_s, sample_rate_hz } = reply.audio;
  const received = !lost && new Blob([bytesOf(wav_base64)], { type: "audio/wav" });
  const saving = received && saveButton("Save", () => save(received, "received.wav"), "Save the clip");
  return [
    sent && [html("h4", {}, "Sent"), player("Sent clip", sent)],
    html("div", { class: "title-row" }, html("h4", {}, "Received"), saving),
    received ? player("Received clip", received) : html("p", { class: "notice" }, "Lost."),
    html("p", { class: "hint" }, `${short(duration_s, 4)} s, in one channel at ${count(sample_rate_hz)} Hz`),
    scores(reply, "audio", metrics),
  ];
}

/** One plays at a time. */
function player(label, wav) {
  const onplay = ({ target }) => document.querySelectorAll("audio").forEach((other) => other !== target && other.pause());
  return Object.assign(html("audio", { controls: true, src: URL.createObjectURL(wav), "aria-label": label }), { onplay });
}

/** Stops and frees the clips in `element`. Otherwise the browser keeps each until the page closes. */
export function releaseClips(element) {
  for (const audio of element.querySelectorAll("audio")) {
    audio.pause();
    URL.revokeObjectURL(audio.src);
  }
}
