// The data sets: choosing one for a trial, uploading, and deleting uploads.

import { call, getJson } from "../api.js";
import { setValue } from "../controls.js";
import { byId, html, setChildren, setOptions, setText } from "../dom.js";
import { droppedFiles, onChosen, onDropped } from "../files.js";
import { count, megabytes, plural, someOf, when } from "../format.js";

/** No data set has this name, as names never start with a full stop. */
export const THE_PICTURE = ".picture";
const NONE = "";

/** A folder's name is a class only in the path of each file. */
const withPath = (file) => new File([file], file.webkitRelativePath || file.name);

export class Datasets {
  #select = byId("dataset");
  #offered = [];

  /** `attempt(doing, action)` runs an action of the form, and shows its note or its error. */
  constructor(limits, picture, attempt) {
    Object.assign(this, { limits, picture });
    const upload = (files) => attempt("Uploading…", async () => this.#uploadAndChoose(await files));
    for (const id of ["dataset-files", "dataset-folder"]) onChosen(byId(id), (files) => upload(files.map(withPath)));
    onDropped(byId("trials-page"), (transfer) => upload(droppedFiles(transfer)));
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
    if (choice !== THE_PICTURE) return choice || undefined;
    const { file, name, reading } = this.picture;
    if (!file) throw new Error(`Data set: ${reading ? `${name} is still being read` : "the Link page has no picture"}.`);
    // Under a fixed name, the same picture is always the same upload.
    return (await this.#upload([new File([file], "picture.png")], name)).name;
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
    const { name, images, classes, skipped } = await this.#upload(files);
    this.#select.value = name;
    this.#select.dispatchEvent(new Event("change", { bubbles: true }));
    const labelled = classes.length ? `, labelled by the ${classes.length > 1 ? "folders" : "folder"} ${someOf(classes)}` : "";
    return `Uploaded ${plural(images, "image")}${labelled}.${skipped.length ? ` Skipped: ${someOf(skipped)}.` : ""}`;
  }

  async #remove({ name, title }) {
    if (!confirm(`Delete the upload “${title}”? The results of its trials remain.`)) return;
    setText(byId("uploads-error"), "");
    try {
      await call(`/datasets/${name}`, { method: "DELETE" });
      if (this.#select.value === name) this.#select.value = THE_PICTURE;
      await this.load();
      this.#select.dispatchEvent(new Event("change", { bubbles: true }));
      byId("uploads-title").focus();
    } catch (error) {
      setText(byId("uploads-error"), `${title}: ${error.message}`);
    }
  }

  #list() {
    const chosen = this.#select.value;
    const label = ({ name, title, images }) => `${title ?? name}${images ? ` (${plural(images, "image")})` : ""}`;
    setOptions(this.#select, [[THE_PICTURE, "The Link page's picture"], ...this.#offered.map((one) => [one.name, label(one)]), [NONE, "None: payloads only"]]);
    setValue(this.#select, chosen);
    const uploads = this.#offered.filter(({ uploaded }) => uploaded).reverse();
    const rows = uploads.map((upload) => {
      const { title, images, classes, created } = upload;
      const facts = [images && plural(images, "image"), classes?.length && plural(classes.length, "folder"), when(created)];
      const remover = Object.assign(html("button", { "aria-label": `Delete ${title}` }, "Delete"), { onclick: () => this.#remove(upload) });
      return html("li", {}, html("div", {}, html("bdi", {}, title), html("span", { class: "hint" }, facts.filter(Boolean).join(" · "))), remover);
    });
    setChildren(byId("upload-list"), rows);
    setText(byId("uploads-count"), count(uploads.length));
  }
}
