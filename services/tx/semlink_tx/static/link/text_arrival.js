// A text as it was sent and as it arrived. Each mark has a shape of its own, so that none rests on colour.

import { html } from "../dom.js";
import { save } from "../files.js";
import { saveButton, scores } from "./parts.js";

const MARKS = {
  missing: { tag: "del", meaning: "lost or moved" },
  wrong: { tag: "ins", meaning: "wrong or out of place" },
  guessed: { tag: "i", meaning: "guessed by rx" },
  gap: { tag: "span", meaning: "left out" },
};
const GAP = "…";

const marked = (name, content) => html(MARKS[name].tag, { class: `mark ${name}`, title: MARKS[name].meaning }, content);

/** `sent` is the text that was sent. A recording has none. */
export function textArrival(reply, sent, metrics) {
  if (!reply.text) return null;
  const { lost, received, spans, differences } = reply.text;
  const saving = !lost && saveButton("Save", () => save(received, "received.txt"), "Save the text");
  const lines = [
    sent !== undefined && line("Sent", withChanges(sent, 0, changesIn(sent, lost ? [] : differences, "sent"), "missing")),
    line("Received", lost ? null : withOrigins(spans, changesIn(received, differences ?? [], "received")), saving),
  ].filter(Boolean);
  const used = Object.keys(MARKS).filter((name) => lines.some((one) => one.querySelector(`.${name}`)));
  const key = used.map((name) => html("li", {}, marked(name, name === "gap" ? GAP : "word"), ` ${MARKS[name].meaning}`));
  return [lines, key.length > 0 && html("ul", { class: "hint key", "aria-label": "The marks" }, key), scores(reply, "text", metrics)];
}

function line(title, content, action) {
  const attributes = { class: "message sentence", dir: "auto", role: "region", "aria-label": `${title} text`, tabindex: 0 };
  const text = content ? html("p", attributes, content) : html("p", { class: "notice" }, "Lost.");
  return html("div", {}, html("div", { class: "title-row" }, html("h4", {}, title), action), text);
}

/** The [start, end) in one side's text of each run of words that the other side lacks. */
function changesIn(text, differences, side) {
  let end = 0;
  return differences.flatMap(({ op, [side]: run }) => {
    if (!run) return [];
    const words = run.split(" ");
    const start = text.indexOf(words[0], end);
    for (const word of words) end = text.indexOf(word, end) + word.length;
    return op === "equal" ? [] : [[start, end]];
  });
}

/** `text` is the part of a longer one that begins at `offset`. */
function withChanges(text, offset, changes, name) {
  let done = 0;
  const pieces = changes
    .filter(([start, end]) => end > offset && start < offset + text.length)
    .map(([start, end]) => {
      const before = text.slice(done, (start = Math.max(start - offset, 0)));
      return [before, marked(name, text.slice(start, (done = end - offset)))];
    });
  return [pieces, text.slice(done)];
}

/** White space stays outside a guess's brackets, and a gap gets some of its own. */
function withOrigins(spans, changes) {
  let offset = 0;
  return spans.map(({ text, origin }) => {
    const start = offset;
    offset += text.length;
    if (origin === "gap") return marked("gap", GAP);
    const guess = origin === "guessed" && text.trim();
    if (!guess) return withChanges(text, start, changes, "wrong");
    const lead = text.indexOf(guess);
    return [text.slice(0, lead), marked("guessed", withChanges(guess, start + lead, changes, "wrong")), text.slice(lead + guess.length)];
  });
}
