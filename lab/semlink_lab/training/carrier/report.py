"""The figures of docs/carrier.md: `python -m semlink_lab.training.carrier.report IMAGES [TABLE ...]`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from semlink import images, pipeline
from semlink.source import Source

PAYLOAD_BITS = 100
PERFECT_DB = 100
IDEAL = {"channel": "ideal"}
PAPER = {"profile": "paper"}
SUI5 = {"channel": "sui5", "snr_db": 10}
BOTH = ({"scheme": "carrier"}, {"scheme": "separate"})
CAPPED = IDEAL | {"max_channel_uses": 20_000}

TABLES: dict[str, list[dict[str, Any]]] = {
    "paper": [IDEAL | PAPER | {"decoder": decoder} for decoder in ("readout", "stock", "gan")],
    "tuned": [IDEAL, IDEAL | {"budget_bits": 75_000}, IDEAL | {"packet_loss": 0.1}],
    "fading": [SUI5 | {"transmissions": 200}],
    "masks": [
        PAPER
        | {"channel": "bsc", "crossover": 0.002, "code": "none", "mask_coding": coding, "transmissions": 48}
        for coding in ("sparse", "bitmap", "tokens")
    ],
    "baseline": [
        *(IDEAL | {"max_channel_uses": uses} | scheme for uses in (20_000, 10_000, 4_000) for scheme in BOTH),
        *(CAPPED | {"packet_loss": loss} | scheme for loss in (0.1, 0.3) for scheme in BOTH),
        CAPPED | {"packet_loss": 0.1, "scheme": "separate", "parity": 0},
        CAPPED | {"packet_loss": 0.3, "scheme": "separate", "parity": 0.25},
        *(SUI5 | {"max_channel_uses": 40_000} | scheme for scheme in BOTH),
    ],
}
COLUMNS = (
    "fields | PSNR dB | worst | MS-SSIM | most bits | channel uses | pilot uses | exact | wrong but ok | BER"
)


def read_sources(folder: Path, count: int | None = None) -> list[Source]:
    """The folder's images in turn. Source i has a random payload drawn with the seed i."""
    squares = [images.read_square(path.read_bytes()) for path in sorted(folder.iterdir())]
    return [
        Source(squares[i % len(squares)], np.random.default_rng(i).integers(0, 2, PAYLOAD_BITS, np.uint8))
        for i in range(count or len(squares))
    ]


def measure(sources: list[Source], fields: dict[str, Any]) -> str:
    """One row: source i goes with `seed=i`, and every transmission counts, lost or not."""
    rows = []
    for seed, source in enumerate(sources):
        reply = pipeline.transmit(source, seed=seed, **fields).model_dump()
        image, cost, payload = reply["image"], reply["cost"], reply["payload"]
        rows.append(
            (
                PERFECT_DB if image["psnr_db"] is None else image["psnr_db"],
                image["ms_ssim"],
                cost["source_bits"] + cost["side_bits"],
                cost["channel_uses"],
                cost["pilot_uses"],
                payload["ok"],
                payload["bit_errors"],
            )
        )
    psnr, similarity, bits, uses, pilots, ok, errors = np.array(rows).T
    return (
        f"{' '.join(f'{name}={value}' for name, value in fields.items())} | {psnr.mean():.2f} | {psnr.min():.1f} | "
        f"{similarity.mean():.4f} | {bits.max():,.0f} | {uses.mean():,.0f} | {pilots.mean():,.0f} | "
        f"{(ok * (errors == 0)).sum():.0f}/{len(rows)} | {(ok * (errors > 0)).sum():.0f} | "
        f"{errors.mean() / PAYLOAD_BITS:.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder that holds only images")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - TABLES.keys():
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    sources = read_sources(arguments.images)
    print(COLUMNS)
    for name in arguments.tables or TABLES:
        for row in TABLES[name]:
            fields = dict(row)
            count = fields.pop("transmissions", None)
            print(measure(read_sources(arguments.images, count) if count else sources, fields), flush=True)


if __name__ == "__main__":
    main()
