"""`semlink ber`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from semlink.errors import InvalidInputError

MAX_EBN0_DB = 100


def ber(
    code: Annotated[str, typer.Option(help="nr-ldpc-RATE for any rate, or a fixed code such as polar-1/2.")],
    ebn0_db: Annotated[str, typer.Option(help="Values between commas, or START:STOP:STEP.")],
    bits: Annotated[
        int | None, typer.Option(min=1, help="Information bits a block; by default one full codeword's.")
    ] = None,
    modulation: Annotated[str, typer.Option(help="bpsk to 1024qam, Gray mapped, with exact LLRs.")] = "bpsk",
    iterations: Annotated[
        int | None, typer.Option(min=1, max=1000, help="For LDPC: at most, layered.")
    ] = None,
    min_sum: Annotated[bool, typer.Option("--min-sum", help="Plain min-sum, for the 802.11n codes.")] = False,
    errors: Annotated[int, typer.Option(min=1, help="A point stops at this many failed blocks.")] = 100,
    max_frames: Annotated[
        int, typer.Option(min=1, help="It stops at this many blocks in any case.")
    ] = 100_000,
    seed: Annotated[int, typer.Option(min=0, max=(1 << 63) - 1)] = 1,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A CSV file for the points.")] = None,
) -> None:
    """Error rates of bare codewords over AWGN against Eb/N0, with no OFDM, header, CRC or retry."""
    from semlink.core.config import plain
    from semlink.phy.qam import MODULATIONS
    from semlink.trials.tables import to_csv
    from semlink_lab.bare_codewords import find_code, measure
    from semlink_lab.reproduce.bench import write

    chosen = find_code(code, iterations, min_sum)
    if plain(modulation) not in MODULATIONS:
        raise InvalidInputError(f"--modulation must be one of {', '.join(MODULATIONS)}, not {modulation}")
    points, rows = _decibels(ebn0_db), []
    print(f"{'Eb/N0':>6} {'Es/N0':>6} {'frames':>9} {'errors':>7}  {'FER, with its 95% interval':31} BER")
    for value in points:
        point = measure(
            chosen, bits or chosen.capacity, MODULATIONS[plain(modulation)], value, errors, max_frames, seed
        )
        print(
            f"{point.ebn0_db:6.2f} {point.snr_db:6.2f} {point.frames:9,} {point.frame_errors:7,}  "
            f"{point.fer:.2e} [{point.fer_low:.2e}, {point.fer_high:.2e}]   {point.ber:.2e}",
            flush=True,
        )
        rows.append(asdict(point))
        if out:
            write(out, to_csv(rows))


def _decibels(text: str) -> list[float]:
    from semlink.session.fields import MINUS_SIGNS
    from semlink_lab.cli.sweep import _values

    rule = f"--ebn0-db takes numbers within ±{MAX_EBN0_DB}, as in 1,2.5 or 0:3:0.25, not {text}"
    try:
        values = list(map(float, _values(text.translate(MINUS_SIGNS))))
    except ValueError as error:
        raise InvalidInputError(rule) from error
    if not all(abs(value) <= MAX_EBN0_DB for value in values):
        raise InvalidInputError(rule)
    return values
