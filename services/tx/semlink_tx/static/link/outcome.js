// What became of a transmission, and how several compare, in words.

import { count, percent, size } from "../format.js";

/** Costs within this factor count as the same: a codec fills its budget only to a few per cent. */
const SAME_COST = 1.05;
/** A picture that beats plain grey by less than this has told rx next to nothing. */
const LEAST_GAIN_DB = 1;
const LIST = new Intl.ListFormat("en-GB");

/** The reply to a recording has no cost. */
export const wasSent = ({ cost }) => cost?.channel_uses !== 0;

export const classChanged = ({ label, clean_label }) => label !== null && clean_label !== null && label !== clean_label;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** A badge's `tone` and `word`, and unless all went well, the `news` for the status line. A recording has no `greyDb`. */
export function outcome({ reply, greyDb }) {
  const { failed, image, prediction, payload, text, audio, speech } = reply;
  if (!wasSent(reply)) return { tone: "bad", word: "nothing sent", news: "sent nothing" };
  const parts = { picture: image?.lost, class: prediction && prediction.label === null, payload: payload && !payload.ok, text: text?.lost, clip: audio?.lost };
  const lost = Object.keys(parts).filter((part) => parts[part]);
  const wrong = payload?.ok && payload.bit_errors > 0;
  const blank = image?.lost === false && (image.psnr_db ?? Infinity) < greyDb + LEAST_GAIN_DB;
  const inexact = text?.lost === false && !text.exact;
  const concealed = audio?.lost === false && speech?.concealed;
  const news = [
    failed && `lost ${LIST.format(lost.map((part) => `the ${part}`)) || "the frame"}`,
    blank && "gave a picture little or no better than plain grey",
    prediction && classChanged(prediction) && `gave the wrong class, “${prediction.label}” for “${prediction.clean_label}”`,
    inexact && "gave a text that is not exact",
    concealed && `concealed ${percent(concealed)} of the codec's frames`,
    wrong && "passed a payload with wrong bits",
  ].filter(Boolean);
  if (!news.length) return { tone: "good", word: text?.exact ? "exact" : "arrived" };
  const partly = Object.values(parts).includes(false);
  const flaw = wrong ? "wrong bits" : blank ? "poor picture" : inexact ? "not exact" : concealed ? "partly concealed" : "wrong class";
  const word = failed ? (partly ? "partly lost" : "lost") : flaw;
  return { tone: failed || wrong ? "bad" : "warn", word, news: news.join(" and ") };
}

/** What a scheme is for. A class costs a hundredth of a picture, and nobody takes the two for rivals. */
const purposeOf = ({ image, prediction, text, audio }) => (image ? "picture" : prediction ? "class" : text ? "text" : audio ? "clip" : "payload");

/** Why these results, by their names, do not compare like for like. */
export function differences(replies, countsPilots) {
  const sent = [...replies].filter(([, reply]) => wasSent(reply));
  const sizes = sent.filter(([, { image }]) => image).map(([name, { image }]) => [name, size(image.width, image.height)]);
  const list = (pairs) => pairs.map((pair) => pair.join(" ")).join(", ");
  const costs = [...Map.groupBy(sent, ([, reply]) => purposeOf(reply))].map(([purpose, rivals]) => {
    const uses = rivals.map(([, { cost }]) => (countsPilots ? cost.total_uses : cost.channel_uses));
    const each = list(rivals.map(([name], index) => [name, count(uses[index])]));
    return Math.max(...uses) > SAME_COST * Math.min(...uses) && `The costs differ for the ${purpose}: ${each} channel uses${countsPilots ? " with pilots" : ""}.`;
  });
  return [
    new Set(sizes.map(([, one]) => one)).size > 1 && `The pictures differ in size, so their scores do not compare: ${list(sizes)}.`,
    ...costs,
  ].filter(Boolean);
}
