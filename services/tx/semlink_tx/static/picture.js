// The picture to send: chosen, dropped or pasted. tx renders what is shown of it, so that is what it sends.

import { getBlob } from "./api.js";
import { byId } from "./dom.js";

const TILE = 224;
let serial = 0;

class Picture {
  #squares = new Map();

  constructor(file) {
    this.file = file;
    this.id = ++serial;
  }

  /** The URL of the centre square, at the side of a received picture. */
  async square(side = TILE) {
    if (!this.#squares.has(side)) {
      const png = await getBlob("/transmit/preview", { form: { image: this.file, tiles: (side / TILE) ** 2 } });
      this.#squares.set(side, await dataUrl(png));
    }
    return this.#squares.get(side);
  }
}

function dataUrl(blob) {
  return new Promise((resolve) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.readAsDataURL(blob);
  });
}

/** Calls `onChosen` with each picture that tx can read, beginning with the sample. */
export async function setUpPicture(onChosen) {
  const [input, error] = [byId("picture"), byId("picture-error")];

  async function choose(file) {
    if (!file) return;
    const picture = new Picture(file);
    try {
      const square = await picture.square();
      if (picture.id !== serial) return;
      Object.assign(byId("thumbnail"), { src: square, hidden: false });
      byId("picture-name").textContent = file.name;
      error.textContent = "";
      onChosen(picture);
    } catch (failure) {
      if (picture.id !== serial) return;
      error.textContent = `${file.name}: ${failure.message}`;
      error.scrollIntoView({ block: "nearest" });
    }
  }

  input.addEventListener("change", () => {
    choose(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") choose(event.dataTransfer.files[0]);
    });
  }
  document.addEventListener("paste", ({ target, clipboardData }) => {
    // Office programs copy a picture of the text along with the text.
    const typing = target.matches("input, textarea") && clipboardData.types.includes("text/plain");
    if (!typing) choose(clipboardData.files[0]);
  });

  await choose(new File([await getBlob("/console/sample.png")], "Sample picture"));
}
