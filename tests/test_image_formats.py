"""Files as cameras, editors and data sets hold them give the right pixels, or a message that names the cause."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import Image, ImageCms, ImageFile

from semlink.errors import InvalidInputError
from semlink.sources.datasets import read_folder
from semlink.sources.image import images

PHOTO = skimage.data.coffee()[40:280:2, 160:480:2]
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
"""From linear BT.709, by ITU-R BT.2087."""
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
"""From linear sRGB to Display P3."""


def read(data):
    return np.asarray(images.read(data, max_side=2048), int)


def saved(pixels, kind, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def png_with(pixels, **chunks):
    file, extra = saved(pixels, "PNG"), b""
    for kind, content in chunks.items():
        chunk = kind.encode() + content
        extra += len(content).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return file[:33] + extra + file[33:]


def tagged(pixels, kind, primaries, transfer):
    """A nearly lossless file that states its colour space by code points."""
    if kind == "PNG":
        return png_with(pixels, cICP=bytes([primaries, transfer, 0, 1]))
    if kind == "AVIF":
        before, tag, after = saved(pixels, kind, quality=100, subsampling="4:4:4", speed=10).partition(
            b"colrnclx"
        )
        return before + tag + struct.pack(">HH", primaries, transfer) + after[4:]
    buffer, points = io.BytesIO(), {"color_primaries": primaries, "transfer_characteristics": transfer}
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(buffer, quality=-1, chroma=444, **points)
    return buffer.getvalue()


def in_gamut(matrix, gamma=None):
    """The photo's colours in other primaries, under a power law or else under sRGB's curve."""
    levels = PHOTO / 255
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ matrix.T
    curve = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * (light ** (1 / gamma) if gamma else curve)).astype(np.uint8)


@pytest.mark.parametrize("kind", ["AVIF", "HEIF", "PNG"])
@pytest.mark.parametrize(
    ("primaries", "transfer", "pixels"),
    [(9, 13, in_gamut(TO_BT2020)), (12, 13, in_gamut(TO_P3)), (9, 8, in_gamut(TO_BT2020, 1))],
    ids=["BT.2020", "Display P3", "linear BT.2020"],
)
def test_wide_gamut_colours_are_converted(kind, primaries, transfer, pixels):
    error = np.abs(read(tagged(pixels, kind, primaries, transfer)) - PHOTO).mean()
    assert error < (3 if transfer == 8 else 1.2) and error < np.abs(pixels - PHOTO.astype(int)).mean() / 4


@pytest.mark.parametrize("kind", ["AVIF", "HEIF", "PNG"])
@pytest.mark.parametrize(
    ("transfer", "cause"), [(16, "HDR .BT.2100 PQ"), (18, "HDR .BT.2100 HLG"), (9, "transfer 9")]
)
def test_hdr_is_refused_by_the_name_of_its_colour_space(kind, transfer, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(tagged(PHOTO[:16, :16], kind, 9, transfer))


@pytest.mark.parametrize("mark", [b"cicp\0\0\0\0\x09\x10\0\x01", "Rec. ITU-R BT.2100 PQ".encode("utf-16-be")])
def test_hdr_that_only_an_icc_profile_states_is_refused(mark):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with pytest.raises(InvalidInputError, match="PQ"):
        read(saved(PHOTO, "JPEG", icc_profile=profile + mark))


def test_a_pngs_other_statements_of_colour():
    def chromaticities(*values):
        return struct.pack(">8I", 31270, 32900, *values)

    bt2020, srgb = (70800, 29200, 17000, 79700, 13100, 4600), (64000, 33000, 30000, 60000, 15000, 6000)
    wide = png_with(in_gamut(TO_BT2020, 2), cHRM=chromaticities(*bt2020), gAMA=(50000).to_bytes(4))
    narrow = png_with(np.rint(16 + PHOTO * (219 / 255)).astype(np.uint8), cICP=bytes([1, 13, 0, 0]))
    assert np.abs(read(wide) - PHOTO).mean() < 1 and np.abs(read(narrow) - PHOTO).max() <= 1
    assert (read(png_with(np.full((2, 2), 55, np.uint8), cICP=bytes([1, 8, 0, 1]))) == 128).all()
    for values in (srgb, (0,) * 6):  # what most programs write, and nonsense
        assert np.array_equal(
            read(png_with(PHOTO, cHRM=chromaticities(*values), gAMA=(45455).to_bytes(4))), PHOTO
        )


def test_libavifs_own_wide_gamut_and_hdr_files(data_dir):
    folder = data_dir / "formats" / "avif"
    picture = read((folder / "colors_text_wcg_sdr_rec2020.avif").read_bytes())
    as_chromium_shows = [[[242, 46, 23], [50, 213, 16]], [[252, 191, 182], [194, 243, 179]]]
    assert np.abs(picture.reshape(2, 100, 2, 100, 3).mean(axis=(1, 3)) - as_chromium_shows).max() < 3
    with pytest.raises(InvalidInputError, match="PQ"):
        read((folder / "seine_hdr_srgb.avif").read_bytes())


JPEGS = {
    "baseline": saved(PHOTO, "JPEG"),
    "grey": saved(GREY, "JPEG", optimize=True),
    "progressive": saved(PHOTO, "JPEG", progressive=True),
    "restarts": saved(PHOTO, "JPEG", restart_marker_rows=1),
    "thumbnail": saved(PHOTO, "JPEG", comment=saved(PHOTO[:8, :8], "JPEG")),
}


@pytest.mark.parametrize("file", JPEGS.values(), ids=JPEGS)
def test_a_jpeg_without_its_end_marker_or_with_a_trailer_is_the_same_picture(file):
    for changed in (file[:-2], file[:-1], file + b"a camera's trailer"):
        assert np.array_equal(read(changed), read(file))


@pytest.mark.parametrize("file", JPEGS.values(), ids=JPEGS)
def test_a_truncated_jpeg_is_refused(file, monkeypatch):
    first_scan = file.index(b"\xff\xda", file.rindex(b"\xff\xdb"))
    markers = [at for at in range(first_scan, len(file) - 2) if file[at] == 255 and file[at + 1]]
    for length in [*markers, *range(first_scan, len(file) - 8, 397), len(file) - 8]:
        with pytest.raises(InvalidInputError, match=r"truncated|not a readable"):
            read(file[:length])
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many training scripts do
    with pytest.raises(InvalidInputError, match="truncated"):
        read(file[:-100])


@pytest.mark.parametrize("white", [255, 1023, 65535])
@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
def test_ppm_and_pgm_of_any_depth(magic, white):
    pixels = (GREY if magic in ("P2", "P5") else PHOTO)[:30, :40]
    samples = np.rint(pixels * (white / 255)).astype(">u2" if white > 255 else "u1")
    body = samples.tobytes() if magic in ("P5", "P6") else " ".join(map(str, samples.ravel())).encode()
    file = f"{magic}\n# a comment\n40 30\n{white}\n".encode() + body
    assert (read(file) == pixels.reshape(30, 40, -1)).all()
    with pytest.raises(InvalidInputError, match=r"truncated|not enough"):
        read(file[:-100])


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    "stored", [PHOTO, GREY, GREY.astype(np.uint16) * 257], ids=["colour", "grey", "16 bits"]
)
def test_jpeg_2000(stored, bare):
    file = saved(stored, "JPEG2000", no_jp2=bare)
    assert (read(file) == (PHOTO if stored.ndim == 3 else GREY[..., None])).all()
    with pytest.raises(InvalidInputError):
        read(file[: len(file) // 2])


def test_a_jpeg_2000_files_profile_is_heeded():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    file = saved(PHOTO, "JPEG2000")
    header, box = file.index(b"jp2h") - 4, file.index(b"colr") - 4
    content = file[header + 4 : box] + (11 + len(profile)).to_bytes(4) + b"colr\2\0\0" + red_for_blue
    file = file[:header] + (4 + len(content)).to_bytes(4) + content + file[box + 15 :]
    assert np.abs(read(file) - PHOTO[..., ::-1]).max() <= 1


def test_a_folder_takes_these_formats_by_suffix_or_content(tmp_path):
    files = {
        "a.PPM": saved(PHOTO, "PPM"),
        "b.jp2": saved(PHOTO, "JPEG2000"),
        "c": tagged(PHOTO, "HEIF", 1, 13),
    }
    for name, content in (files | {"notes.txt": b"P1 was the first participant"}).items():
        (tmp_path / name).write_bytes(content)
    dataset = read_folder(tmp_path)
    assert [entry.name for entry in dataset.entries if entry.read()] == list(files)
    assert dataset.skipped == ["notes.txt"]


PILLOW_UNCHANGED = """
import sys
from pathlib import Path
from PIL import Image, ImageFile

def state():
    settings = Image.MAX_IMAGE_PIXELS, Image.core.get_block_size(), ImageFile.LOAD_TRUNCATED_IMAGES
    return settings, dict(Image.OPEN), dict(Image.SAVE), dict(Image.EXTENSION)

before = state()
from semlink.sources import datasets
assert state() == before
Image.init()  # Pillow's own formats, which it registers whenever it first needs them
before = state()
import semlink.client, semlink.session.transmission
assert all(entry.read() for entry in datasets.read_folder(Path(sys.argv[1])).entries)
assert state() == before
"""


@pytest.mark.slow
def test_importing_and_reading_change_nothing_in_pillow(tmp_path):
    (tmp_path / "a.heic").write_bytes(tagged(PHOTO[:16, :16], "HEIF", 1, 13))
    (tmp_path / "b.jpg").write_bytes(JPEGS["baseline"][:-2])
    subprocess.run([sys.executable, "-c", PILLOW_UNCHANGED, tmp_path], check=True)
