import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from helpers import CAT
from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.image import images

PHOTO = CAT.image.resize((120, 120))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(buffer, **options)
    else:
        image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(first, second):
    return np.abs(images.render(first, 64).astype(float) - images.render(second, 64)).mean()


@pytest.mark.parametrize("kind", images.FORMATS)
def test_every_format_gives_the_same_picture(kind):
    assert difference(images.read(saved(PHOTO, kind)), PHOTO) < 3


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "WEBP"])
def test_orientation_6_is_upright_and_metadata_is_gone(kind):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera maker"
    square = images.read(saved(PHOTO.rotate(90), kind, exif=exif))
    assert difference(square, PHOTO) < 3
    assert not square.info and not square.getexif()


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bit_grey_is_scaled_and_not_clipped(kind):
    grey = PHOTO.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(images.read(saved(deep, kind)), grey.convert("RGB")) == 0


def test_cmyk_transparency_profiles_and_animation():
    assert difference(images.read(saved(PHOTO.convert("CMYK"), "JPEG")), PHOTO) < 3
    assert images.read(saved(Image.new("RGBA", (9, 9), (255, 0, 0, 0)), "PNG")).getpixel((4, 4)) == (255,) * 3
    animation = saved(PHOTO, "WEBP", save_all=True, append_images=[PHOTO.rotate(180)], lossless=True)
    assert difference(images.read(animation), PHOTO) == 0
    # sRGB with its red and blue primaries exchanged
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for mode in ("RGB", "P"):
        red = Image.new("RGB", (9, 9), "red").convert(mode)
        assert images.read(saved(red, "PNG", icc_profile=swapped)).getpixel((4, 4)) == (0, 0, 255)


def test_the_centre_square_is_taken():
    wide = Image.new("RGB", (300, 120), "blue")
    wide.paste(PHOTO, (90, 0))
    assert difference(images.read(saved(wide, "PNG")), PHOTO) == 0


@pytest.mark.parametrize("side", [10_001, 20_000])
def test_too_many_pixels_are_refused_before_decoding(side):
    with pytest.raises(TooLargeError, match="100 megapixels"):
        images.read(saved(Image.new("1", (side, side)), "PNG")[:200])


def png_header(width, height):
    """A PNG up to its first pixel."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + zlib.crc32(header).to_bytes(4) + b"\0\0\0\1IDAT"


@pytest.mark.parametrize("size", [(1, 100_000_000), (100_000_000, 1), (1_000_001, 2)], ids=str)
def test_a_side_past_a_million_pixels_is_refused_before_decoding(size):
    pixels = np.broadcast_to(np.uint8(0), size[::-1])
    for image in (png_header(*size), b"P5 %d %d 255 " % size, pixels):
        with pytest.raises(TooLargeError, match="a side may have 1,000,000 pixels"):
            images.load(image, 2048)


PEAK_MEMORY = """
import re, sys
from pathlib import Path
from semlink.sources.image import images

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

before = peak()
images.read_file(Path(sys.argv[1]), int(sys.argv[2]))
print(peak() - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(
    ("size", "orientation", "max_side"),
    [((1_000_000, 20), 1, 2048), ((20, 1_000_000), 1, 2048), ((5000, 4000), 6, 32)],
    ids=str,
)
def test_a_picture_of_any_shape_takes_under_6_bytes_a_pixel(tmp_path, size, orientation, max_side):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size, "teal").save(tmp_path / "large.png", exif=exif, compress_level=1)
    peak = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, tmp_path / "large.png", str(max_side)])
    assert int(peak) < 6 * size[0] * size[1]


def test_a_great_reduction_keeps_the_level():
    small = images.load(np.full((1000, 6000), 200, np.uint8), 3)
    assert small.size == (3, 1) and (np.asarray(small) == 200).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_of_several_pieces_is_turned_as_pillow_turns_it(orientation):
    stored = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1030, 1101, 3), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.info["exif"] = exif.tobytes()
    upright = np.asarray(ImageOps.exif_transpose(stored))
    assert np.array_equal(images.load(stored, 2048), upright)
    assert all(images.load(stored, side) == images.load(upright, side) for side in (None, 150))


def test_other_formats_are_refused():
    with pytest.raises(InvalidInputError, match="not a readable"):
        images.read(saved(PHOTO, "PCX"))


FILES = {kind: saved(PHOTO.resize((24, 24)), kind) for kind in images.FORMATS}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
@given(st.floats(0, 0.99), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_gives_a_picture_or_a_clear_error(kind, where, patch, cut):
    at = int(where**3 * len(FILES[kind]))
    try:
        square = images.read(FILES[kind][:at] + patch + (b"" if cut else FILES[kind][at + len(patch) :]))
    except InvalidInputError as error:
        assert str(error).startswith("the image")
    else:
        assert square.mode == "RGB" and square.width == square.height > 0


def test_files_from_other_programs(data_dir):
    folder = data_dir / "formats"
    paths = [
        path for path in folder.glob("*/*") if path.parent.name != "LICENSES" and "_hdr_" not in path.name
    ]
    files = {path.name: images.read_file(path) for path in paths}
    alike = [("Landscape_1.jpg", f"Landscape_{n}.jpg") for n in range(2, 9)]
    alike += [("video-001.tiff", "video-001-16bit.tiff"), ("video-001.tiff", "video-001.bmp")]
    alike += [("tp1n3p08.png", name) for name in ("tbbn2c16.png", "tbrn2c08.png", "tbwn3p08.png")]
    alike += [("tbbn0g04.png", "tbwn0g16.png"), ("hopper.jpg", "hopper.gif")]
    alike += [("fox.profile0.8bpc.yuv420.avif", "fox.profile0.10bpc.yuv420.avif")]
    for first, second in alike:
        assert difference(files[first], files[second]) < 5, (first, second)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_large_picture_is_reduced_without_changing_what_is_sent(kind):
    large, exif = CAT.image.convert("L").resize((3601, 3601)), Image.Exif()
    exif[0x0112] = 6
    square = images.read(saved(large.rotate(90), kind, exif=exif, quality=95))
    assert images.MAX_SIDE <= square.width < 2000
    assert difference(square, large.convert("RGB")) < 0.5


def test_damaged_metadata_is_passed_over():
    for options in ({"icc_profile": b"not a profile"}, {"exif": b"Exif\0\0not a TIFF header"}):
        for kind in ("PNG", "JPEG", "WEBP"):
            assert difference(images.read(saved(PHOTO, kind, **options)), PHOTO) < 3


@pytest.mark.parametrize("depth", ["u1", "u2"])
@pytest.mark.parametrize(("photometric", "level"), [("miniswhite", 255), ("minisblack", 0)])
def test_a_grey_tiff_says_whether_zero_is_white(depth, photometric, level):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.zeros((8, 8), depth), photometric=photometric)
    assert (np.asarray(images.read(buffer.getvalue())) == level).all()
