"""The boxes of the ISO base media format (ISO/IEC 14496-12), in which AVIF and HEIF files keep a picture."""

from collections.abc import Iterator


def box(kind: bytes, *contents: bytes) -> bytes:
    content = b"".join(contents)
    return (8 + len(content)).to_bytes(4) + kind + content


def full_box(kind: bytes, *contents: bytes, version: int = 0) -> bytes:
    return box(kind, bytes([version, 0, 0, 0]), *contents)


def children(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and content of each box."""
    start = 0
    while start < len(data):
        end = start + int.from_bytes(data[start : start + 4])
        yield data[start + 4 : start + 8], data[start + 8 : end]
        start = max(end, start + 8)


def coded_picture(file: bytes) -> bytes:
    return dict(children(file))[b"mdat"]


def properties(file: bytes) -> bytes:
    """The content of `iprp`: the picture's size, colour space and decoder configuration."""
    return dict(children(dict(children(file))[b"meta"][4:]))[b"iprp"]


def picture_file(brand: bytes, item_type: bytes, item_properties: bytes, coded: bytes) -> bytes:
    """A file whose only item, number 1, is this coded picture."""
    one = (1).to_bytes(2)

    def head(offset: int) -> bytes:
        extent = offset.to_bytes(4) + len(coded).to_bytes(4)
        return box(b"ftyp", brand, bytes(4), brand, b"mif1miaf") + full_box(
            b"meta",
            full_box(b"hdlr", bytes(4), b"pict", bytes(13)),
            full_box(b"pitm", one),
            full_box(b"iloc", b"\x44\x00", one, one, bytes(2), one, extent),  # offsets and lengths of 4 bytes
            full_box(b"iinf", one, full_box(b"infe", one, bytes(2), item_type, bytes(1), version=2)),
            box(b"iprp", item_properties),
        )

    return head(len(head(0)) + 8) + box(b"mdat", coded)
