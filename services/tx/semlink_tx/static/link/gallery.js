// The received pictures, large, each over the one that was sent. They share one zoom, one place and one divider.

import { byId, html, setChildren } from "../dom.js";
import { bytesOf, pngUrl, save } from "../files.js";
import { fixed, isTrue, ratio, short, size } from "../format.js";
import { facts, saveButton } from "./parts.js";
import { wasSent } from "./outcome.js";

/** How near to the divider, in pixels, a drag moves it and not the picture. */
const GRIP_PX = 16;
const KEY_STEP = 0.05;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (share) => Math.min(1, Math.max(0, share));

export class Gallery {
  #panel = byId("gallery");
  #figures = new Map();
  /** The point that stays where it is while the picture grows, in shares of its width and height. */
  #anchor = [0.5, 0.5];

  constructor() {
    this.#panel.addEventListener("input", () => this.#apply());
    this.#apply();
  }

  get #zoom() {
    return 2 ** byId("zoom").valueAsNumber;
  }

  /** `results` are by name. A figure whose result is the same is left alone. */
  show(results, busyNames) {
    const pictures = [...results].filter(([, { reply }]) => reply.image);
    const figures = new Map(pictures.map(([name]) => [name, this.#figures.get(name) ?? this.#newFigure(name)]));
    if (String([...figures.keys()]) !== String([...this.#figures.keys()])) {
      setChildren(byId("pictures"), [...figures.values()].map(({ element }) => element));
    }
    this.#figures = figures;
    for (const [name, result] of pictures) {
      const figure = figures.get(name);
      if (figure.result !== result) fill(Object.assign(figure, { result }), name);
      figure.element.ariaBusy = busyNames.includes(name);
    }
    this.#panel.hidden = !pictures.length;
  }

  #newFigure(name) {
    const frame = html("div", { class: "frame", tabindex: 0, role: "group", "aria-label": `${name}: drag, or use the arrow keys, to move` });
    const caption = html("figcaption");
    frame.addEventListener("pointerdown", (event) => this.#drag(frame, event));
    frame.addEventListener("keydown", (event) => {
      if (!(event.key in ARROWS) || this.#zoom === 1) return;
      event.preventDefault();
      this.#move(ARROWS[event.key].map((sign) => sign * KEY_STEP));
    });
    return { frame, caption, element: html("figure", { "aria-label": name }, frame, caption) };
  }

  #drag(frame, start) {
    const { left, width, height } = frame.getBoundingClientRect();
    const divides = this.#zoom === 1 || Math.abs(start.clientX - left - byId("split").valueAsNumber * width / 100) < GRIP_PX;
    let last = start;
    frame.setPointerCapture(start.pointerId);
    frame.onlostpointercapture = () => (frame.onpointermove = null);
    frame.onpointermove = (now) => {
      if (divides) byId("split").value = (100 * (now.clientX - left)) / width;
      const moved = [(last.clientX - now.clientX) / width, (last.clientY - now.clientY) / height];
      this.#move(divides ? [0, 0] : moved.map((share) => share / (this.#zoom - 1)));
      last = now;
    };
  }

  #move(steps) {
    this.#anchor = this.#anchor.map((share, axis) => clamp(share + steps[axis]));
    this.#apply();
  }

  #apply() {
    const { style, classList } = this.#panel;
    style.setProperty("--split", `${byId("split").value}%`);
    style.setProperty("--zoom", this.#zoom);
    style.setProperty("--anchor", this.#anchor.map((share) => `${100 * share}%`).join(" "));
    classList.toggle("zoomed", this.#zoom > 1);
    classList.toggle("wide", byId("wide").checked);
    byId("zoom").ariaValueText = byId("zoom-factor").textContent = `${short(this.#zoom, 2)}×`;
  }
}

/** Under count_pilots the two are one. */
function ratios({ bandwidth_ratio: plain, bandwidth_ratio_with_pilots: withPilots }, countsPilots) {
  if (countsPilots) return { "Bandwidth ratio with pilots": ratio(withPilots) };
  return { "Bandwidth ratio": ratio(plain), "With pilots": ratio(withPilots) };
}

function fill({ frame, caption, result: { job, reply, sent } }, name) {
  const { width, height, lost, png_base64, scaled_from, psnr_db, ms_ssim } = reply.image;
  const layer = (kind, src) =>
    html("div", { class: `layer ${kind}` }, html("img", { src, alt: `The ${kind} picture`, draggable: "false" }), html("span", {}, kind));
  frame.style.setProperty("--shape", width / height);
  frame.classList.toggle("lost", lost);
  setChildren(frame, lost ? html("b", {}, wasSent(reply) ? "Lost" : "Nothing was sent") : [layer("received", pngUrl(png_base64)), layer("sent", sent)]);
  const psnr = psnr_db === null ? "exact" : `${fixed(psnr_db, 2)} dB`;
  const saving = !lost && saveButton("Save", () => save(bytesOf(png_base64), `${name}.png`), `Save the picture of ${name}`);
  setChildren(
    caption,
    html("div", { class: "title-row" }, html("h3", {}, name), saving),
    facts({
      PSNR: !lost && psnr,
      "MS-SSIM": !lost && ms_ssim !== null && fixed(ms_ssim, 3),
      Size: size(width, height),
      ...(wasSent(reply) && ratios(reply.cost, isTrue(job.settings.count_pilots))),
    }),
    scaled_from && html("p", { class: "hint" }, `Scaled down from ${size(...scaled_from)}, and scored at this size.`),
    lost && html("p", { class: "hint" }, `rx has no picture. A trial would score it as plain grey: ${psnr}.`),
  );
}
