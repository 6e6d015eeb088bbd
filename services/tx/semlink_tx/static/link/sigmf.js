// A recording as a SigMF archive: a POSIX tar file that holds NAME/NAME.sigmf-meta and NAME/NAME.sigmf-data.

import { bytesOf } from "../files.js";

const BLOCK = 512;
/** A tar header has 100 bytes for a file's name, with its ending. */
const MAX_STEM = 88;
const encode = (text) => new TextEncoder().encode(text);
const octal = (value, digits) => value.toString(8).padStart(digits, "0");

/** `name` is in ASCII. */
export function sigmfArchive(name, { meta, data_base64 }) {
  const stem = name.slice(-MAX_STEM);
  const files = { meta: encode(JSON.stringify(meta, null, 2)), data: bytesOf(data_base64) };
  const members = Object.entries(files).flatMap(([part, bytes]) => [
    header(stem, `${stem}.sigmf-${part}`, bytes.length),
    bytes,
    new Uint8Array((BLOCK - (bytes.length % BLOCK)) % BLOCK),
  ]);
  return new Blob([...members, new Uint8Array(2 * BLOCK)]);
}

/** A ustar header. Its checksum is the sum of its bytes, with spaces in the checksum's own place. */
function header(folder, name, size) {
  const block = new Uint8Array(BLOCK);
  const write = (offset, text) => block.set(encode(text), offset);
  write(0, name);
  write(100, octal(0o644, 7));
  write(108, octal(0, 7)); // owner
  write(116, octal(0, 7)); // group
  write(124, octal(size, 11));
  write(136, octal(Math.floor(Date.now() / 1000), 11));
  write(148, " ".repeat(8));
  write(156, "0"); // a regular file
  write(257, "ustar\x0000");
  write(345, folder);
  write(148, `${octal(block.reduce((sum, byte) => sum + byte), 6)}\0`);
  return block;
}
