// What a picture scores if nothing of it arrives. A scheme with no CRC on its picture always returns one, however poor.

/** The level of semlink.sources.image.images.MID_GREY. */
const MID_GREY = 128;
const PEAK = 255;

/** The PSNR of plain grey against the picture at this URL. */
export async function greyPsnrDb(url) {
  const picture = Object.assign(new Image(), { src: url });
  await picture.decode();
  const { naturalWidth: width, naturalHeight: height } = picture;
  const canvas = new OffscreenCanvas(width, height).getContext("2d");
  canvas.drawImage(picture, 0, 0);
  const rgba = canvas.getImageData(0, 0, width, height).data;
  let squares = 0;
  for (let index = 0; index < rgba.length; index++) if (index % 4 < 3) squares += (rgba[index] - MID_GREY) ** 2;
  return 10 * Math.log10((3 * width * height * PEAK ** 2) / squares);
}
