// Files on their way in and out: choosing, dropping and saving.

/** A plain loop, since a long clip has tens of megabytes. */
export function bytesOf(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

export const pngUrl = (base64) => `data:image/png;base64,${base64}`;

export function dataUrl(blob) {
  return new Promise((resolve) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
    reader.readAsDataURL(blob);
  });
}

/** `content` is a blob, bytes or text. */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function onChosen(input, take) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again
    if (files.length) take(files);
  });
}

/** Calls `take` with the DataTransfer of files dropped on `zone`, unless a zone within it takes them. */
export function onDropped(zone, take) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      zone.classList.toggle("dragging", type === "dragover" && !event.defaultPrevented);
      if (event.defaultPrevented) return;
      event.preventDefault();
      if (type === "drop") take(event.dataTransfer);
    });
  }
}

/** The browser would leave the console to show a file that is dropped beside every zone. */
export const refuseStrayDrops = () => onDropped(document.body, () => {});

/** The dropped files, and those within dropped folders, each named by its path. */
export async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return entries.length ? (await Promise.all(entries.map(filesUnder))).flat() : [...files];
}

async function filesUnder(entry) {
  if (entry.isFile) return [new File([await new Promise((...ends) => entry.file(...ends))], entry.fullPath.slice(1))];
  const [reader, children] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) children.push(...batch);
  return (await Promise.all(children.map(filesUnder))).flat();
}
