// The data sets: choosing one for a trial, uploading, and deleting uploads.

import { call, getJson } from "../api.js";
import { setValue } from "../controls.js";
import { byId, html, setChildren, setOptions, setText } from "../dom.js";
import { droppedFiles, onChosen, onDropped } from "../files.js";
import { count, megabytes, plural, someOf, when } from "../format.js";

/** The Link page's picture, sentence or clip. No data set has this name, as names never start with a full stop. */
export const LINK_SOURCE = ".picture";
const NONE = "";
/** Each kind's noun in a data set, its part of the Link page's setup, and a fixed name, so that one source is always one upload. */
const KINDS = {
  image: { item: "image", linkSource: "picture", fileName: "picture.png" },
  text: { item: "sentence", linkSource: "sentence", fileName: "sentence.txt" },
  audio: { item: "clip", linkSource: "clip", fileName: "clip.wav" },
};

/** Such as "3 clips", or with no number "all clips". */
export function itemsOf(kind, number) {
  const noun = KINDS[kind]?.item ?? kind;
  return number ? plural(number, noun) : `all ${noun}s`;
}

/** A folder's name is a class only in the path of each file. */
const withPath = (file) => new File([file], file.webkitRelativePath || file.name);

export class Datasets {
  #select = byId("dataset");
  #offered = [];
  #kind = "image";

  /** `setup` is the Link page's. `attempt(doing, action)` runs an action of the form, and shows its note or its error. */
  constructor(limits, setup, attempt) {
    Object.assign(this, { limits, setup });
    const upload = (files) => attempt("Uploading…", async () => this.#uploadAndChoose(await files));
    for (const id of ["dataset-files", "dataset-folder"]) onChosen(byId(id), (files) => upload(files.map(withPath)));
    onDropped(byId("trials-page"), (transfer) => upload(droppedFiles(transfer)));
    this.#list();
  }

  /** The kind of source that the curves send. */
  get kind() {
    return this.#kind;
  }

  set kind(name) {
    this.#kind = name;
    this.#list();
  }

  get chosen() {
    return this.#offered.find(({ name }) => name === this.#select.value);
  }

  titleOf(name) {
    return this.#offered.find((one) => one.name === name)?.title ?? name;
  }

  async load() {
    this.#offered = await getJson("/datasets");
    this.#list();
  }

  /** The name that a trial takes for this choice. */
  async nameFor(choice) {
    if (choice !== LINK_SOURCE) return choice || undefined;
    const { linkSource, fileName } = KINDS[this.kind];
    const { file, name, reading } = this.setup[linkSource];
    if (!file) throw new Error(`Data set: ${reading ? `${name} is still being read` : `the Link page has no ${linkSource}`}.`);
    return (await this.#upload([new File([file], fileName)], name)).name;
  }

  async #upload(files, title) {
    const { upload_files, upload_bytes } = this.limits;
    if (!files.length) throw new Error("The folder is empty.");
    if (files.length > upload_files || files.reduce((sum, { size }) => sum + size, 0) > upload_bytes) {
      throw new Error(`An upload may have ${count(upload_files)} files and ${megabytes(upload_bytes)}. Put a larger set in SEMLINK_DATA_DIR.`);
    }
    const uploaded = await getJson("/datasets", { form: { files, title } });
    await this.load();
    return uploaded;
  }

  async #uploadAndChoose(files) {
    const { name, kind, images, classes, skipped } = await this.#upload(files);
    this.#select.value = name;
    this.#select.dispatchEvent(new Event("change", { bubbles: true }));
    const labelled = classes.length ? `, labelled by the ${classes.length > 1 ? "folders" : "folder"} ${someOf(classes)}` : "";
    return `Uploaded ${itemsOf(kind, images)}${labelled}.${skipped.length ? ` Skipped: ${someOf(skipped)}.` : ""}`;
  }

  async #remove({ name, title }) {
    if (!confirm(`Delete the upload “${title}”? The results of its trials remain.`)) return;
    setText(byId("uploads-error"), "");
    try {
      await call(`/datasets/${name}`, { method: "DELETE" });
      if (this.#select.value === name) this.#select.value = LINK_SOURCE;
      await this.load();
      this.#select.dispatchEvent(new Event("change", { bubbles: true }));
      byId("uploads-title").focus();
    } catch (error) {
      setText(byId("uploads-error"), `${title}: ${error.message}`);
    }
  }

  #list() {
    const chosen = this.#select.value;
    const label = ({ name, title, kind, images }) => `${title ?? name}${images ? ` (${itemsOf(kind, images)})` : ""}`;
    setOptions(this.#select, [[LINK_SOURCE, `The Link page's ${KINDS[this.kind].linkSource}`], ...this.#offered.map((one) => [one.name, label(one)]), [NONE, "None: payloads only"]]);
    setValue(this.#select, chosen);
    const uploads = this.#offered.filter(({ uploaded }) => uploaded).reverse();
    const rows = uploads.map((upload) => {
      const { title, kind, images, classes, created } = upload;
      const facts = [images && itemsOf(kind, images), classes?.length && plural(classes.length, "folder"), when(created)];
      const remover = Object.assign(html("button", { "aria-label": `Delete ${title}` }, "Delete"), { onclick: () => this.#remove(upload) });
      return html("li", {}, html("div", {}, html("bdi", {}, title), html("span", { class: "hint" }, facts.filter(Boolean).join(" · "))), remover);
    });
    setChildren(byId("upload-list"), rows);
    setText(byId("uploads-count"), count(uploads.length));
  }
}
