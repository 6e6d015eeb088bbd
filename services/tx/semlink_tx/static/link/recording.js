// Decoding a SigMF recording. tx does not have its source, so there are no scores.

import { getJson } from "../api.js";
import { nameOf } from "../catalogue.js";
import { byId, html, setChildren } from "../dom.js";
import { bytesOf, onChosen, onDropped, pngUrl, save } from "../files.js";
import { payload, topClasses } from "./arrival.js";
import { clipArrival, releaseClips } from "./clip_arrival.js";
import { outcome, sentence } from "./outcome.js";
import { badge, saveButton } from "./parts.js";
import { textArrival } from "./text_arrival.js";

export function offerDecoding() {
  const panel = byId("decoded");
  let turns = 0;

  function show(status, ...content) {
    releaseClips(panel);
    const close = saveButton("Close", () => {
      releaseClips(panel);
      panel.hidden = true;
    });
    setChildren(panel, html("div", { class: "title-row" }, html("h3", {}, "Recording"), status, close), content).hidden = false;
    panel.scrollIntoView({ block: "nearest" });
  }

  async function decode(files) {
    const turn = ++turns;
    try {
      const form = formOf([...files]);
      const { name } = form.archive ?? form.data;
      show(null, html("p", { class: "hint" }, `Decoding ${name}…`));
      const reply = await getJson("/receive", { form });
      const { tone, word } = outcome({ reply });
      if (turn === turns) show(badge(tone, word), html("p", { class: "hint" }, `${name} · ${nameOf(reply)}`), contents(reply));
    } catch (error) {
      if (turn === turns) show(null, html("p", { class: "error", role: "alert" }, error.message));
    }
  }

  onChosen(byId("recording-files"), decode);
  onDropped(byId("recording"), ({ files }) => decode(files));
}

function formOf(files) {
  const [meta, data] = ["meta", "data"].map((part) => files.find(({ name }) => name.toLowerCase().endsWith(`.sigmf-${part}`)));
  if (files.length === 1 && !meta && !data) return { archive: files[0] };
  if (files.length === 2 && meta && data) return { meta, data };
  throw new Error("Choose one .sigmf archive, or two files together: a .sigmf-meta and its .sigmf-data.");
}

function contents(reply) {
  const png = reply.image?.png_base64;
  return [
    reply.reason && html("p", { class: "notice" }, sentence(reply.reason)),
    png && [html("img", { src: pngUrl(png), alt: "The decoded picture" }), html("p", {}, saveButton("Save the picture", () => save(bytesOf(png), "decoded.png")))],
    topClasses(reply),
    textArrival(reply),
    clipArrival(reply),
    payload(reply),
  ];
}
