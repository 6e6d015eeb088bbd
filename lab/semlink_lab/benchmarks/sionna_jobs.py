"""Sionna's side of the benchmarks: `python sionna_jobs.py JOB FOLDER`, which imports nothing of semlink.

A job reads FOLDER/inputs.npz, and writes each run's decoded bits and speed. Sionna's LLR is log(P1/P0).
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from sionna.phy import channel, config, mapping, mimo, ofdm
from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder, LDPCBPDecoder
from sionna.phy.fec.linear import LinearEncoder
from sionna.phy.fec.polar import Polar5GDecoder, Polar5GEncoder
from torch import Tensor

SUM_PRODUCT = ("boxplus", "boxplus-phi")
MIN_SUM = ("offset-minsum",)  # plain min-sum runs the same code with no offset

Work = Callable[[slice], Tensor]
"""From a range of the items to their decoded bits."""


class Trial(NamedTuple):
    seconds: float
    name: str
    batch: int
    work: Work


def time_trial(name: str, work: Work, batch: int) -> Trial:
    """The best of two passes, after a warm-up."""
    passes = []
    for _ in range(3):
        start = time.perf_counter()
        work(slice(0, batch))
        passes.append(time.perf_counter() - start)
    return Trial(min(passes[1:]) / batch, name, batch, work)


def fastest(trials: Iterable[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.seconds)


def run_all(trial: Trial, items: int) -> tuple[Trial, Tensor]:
    """Decode every item. A batch that beats the trial's speed counts, so a passing load does not flatter us."""
    seconds, parts = trial.seconds, []
    for first in range(0, items, trial.batch):
        start = time.perf_counter()
        parts.append(trial.work(slice(first, first + trial.batch)))
        seconds = min(seconds, (time.perf_counter() - start) / len(parts[-1]))
    return trial._replace(seconds=seconds), torch.cat(parts)


def tune_ldpc(
    inputs: Any,
    build: Callable[[LDPCBPDecoder], Work],
    batches: tuple[int, ...],
    items: int,
    encoder: LDPC5GEncoder | None = None,
) -> dict[str, tuple[Trial, Tensor]]:
    """Find the best batch size, then try each check rule at 20 iterations, eager and compiled.

    The speed is that of the fastest setting, whatever its error rate; the errors are those of sum-product.
    The fastest decoder then tries the other batch sizes too.
    """

    def work(rule: str, compiled: bool = False) -> Work:
        kind, code = (LDPCBPDecoder, inputs["checks"]) if encoder is None else (LDPC5GDecoder, encoder)
        decoder = kind(code, cn_update=rule, num_iter=20)
        if compiled:
            # Compiling one iteration takes seconds, where all twenty unrolled take minutes.
            # The last argument counts iterations for callbacks, and each new value would compile afresh.
            iterate = torch.compile(decoder._bp_iter, dynamic=False)
            decoder._bp_iter = lambda *state: iterate(*state[:-1], 0)
        return build(decoder)

    probe = work(SUM_PRODUCT[0])
    batch = fastest(time_trial("", probe, batch) for batch in batches).batch
    trials = []
    for compiled in (False, True) if inputs["compile"] else (False,):
        for rule in SUM_PRODUCT + MIN_SUM:
            trials.append(time_trial(rule + ", torch.compile" * compiled, work(rule, compiled), batch))
    best = fastest(trials)
    trials += [time_trial(best.name, best.work, other) for other in batches if other != batch]
    exact, bits = run_all(fastest(trial for trial in trials if trial.name.startswith(SUM_PRODUCT)), items)
    best = fastest([exact, *trials])
    return {"sum_product": (exact, bits), "fastest": run_all(best, 8 * best.batch)}


def ldpc(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    logits = -torch.from_numpy(inputs["llr"])
    k = logits.shape[1] - len(inputs["checks"])
    return tune_ldpc(
        inputs, lambda decode: lambda rows: decode(logits[rows])[:, :k], (16, 32, 64, 128), len(logits)
    )


def nr_ldpc(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    logits, bits = -torch.from_numpy(inputs["llr"]), torch.from_numpy(inputs["bits"]).float()
    encoder = LDPC5GEncoder(bits.shape[1], logits.shape[1])
    if not np.array_equal(encoder(bits).numpy(), inputs["coded"]):
        sys.exit("Sionna's NR LDPC encoder and semlink's give different codewords")
    return tune_ldpc(inputs, lambda decode: lambda rows: decode(logits[rows]), (2, 8), len(logits), encoder)


def ldpc_converged(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    """60 flooding iterations do about the work of our 30 layered ones."""
    logits = -torch.from_numpy(inputs["llr"])
    k = logits.shape[1] - len(inputs["checks"])
    decode = LDPCBPDecoder(inputs["checks"], cn_update="boxplus", num_iter=60)
    trial = Trial(np.inf, "60 iterations of sum-product", 128, lambda rows: decode(logits[rows])[:, :k])
    return {"sum_product": run_all(trial, len(logits))}


def polar(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    logits, bits = -torch.from_numpy(inputs["llr"]), torch.from_numpy(inputs["bits"]).float()
    encode = Polar5GEncoder(bits.shape[1], logits.shape[1])
    if not np.array_equal(encode(bits).numpy(), inputs["coded"]):
        sys.exit("Sionna's polar encoder and semlink's give different codewords")
    decode = Polar5GDecoder(encode, dec_type="SCL", list_size=8)
    trials = [time_trial("SCL", lambda rows: decode(logits[rows]), batch) for batch in (256, 1024, 2048)]
    return {"list": run_all(fastest(trials), len(logits))}


def flat_streams(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    """Uncoded QPSK, with a new Rayleigh matrix for each use. A row of bits is a frame."""
    bits, runs = torch.from_numpy(inputs["bits"]).float(), {}
    to_points, demap = mapping.Mapper("qam", 2), mapping.Demapper("maxlog", "qam", 2, hard_out=True)
    equalisers = {"zf": mimo.zf_equalizer, "mmse": mimo.lmmse_equalizer}

    def send(name: str, count: int, noise: float, rows: slice) -> Tensor:
        fade = channel.FlatFadingChannel(count, count, return_channel=True)
        heard, matrices = fade(to_points(bits[rows]).reshape(-1, count) / count**0.5, noise)
        separated = equalisers[name](heard, matrices / count**0.5, noise * torch.eye(count))
        return demap(*separated).reshape(bits[rows].shape)

    for name, count, snr_db in product(equalisers, inputs["antennas"].tolist(), inputs["snrs_db"].tolist()):
        trial = Trial(np.inf, name, 4, partial(send, name, count, 10 ** (-snr_db / 10)))
        runs[f"{name}-{count}-{snr_db}"] = run_all(trial, len(bits))
    return runs


class WienerInterpolator(ofdm.BaseChannelInterpolator):
    """LMMSE across one block's pilots as a ready matrix. Sionna's own solves a system for every symbol.

    A block has a symbol for each antenna, in which that one sends the pilots at the whole power.
    """

    def __init__(self, pilots: np.ndarray, size: int, paths: int, noise: float, num_tx: int) -> None:
        super().__init__()
        steering = np.exp(-2j * np.pi * np.outer(np.arange(size), np.arange(paths)) / size)
        cross = steering @ steering[pilots].conj().T / paths
        weights = cross @ np.linalg.inv(cross[pilots] + noise * np.eye(len(pilots)))
        error = (1 - (weights * cross.conj()).sum(axis=1).real) / num_tx
        self.weights = torch.from_numpy(weights.T.astype(np.complex64))
        self.error, self.num_tx = torch.from_numpy(error.astype(np.float32)), num_tx

    def __call__(self, measured: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        """Sionna measures 0 where an antenna is silent, so a block's sum is its one measurement."""
        blocks = measured.unflatten(-1, (-1, self.num_tx, len(self.weights))).sum(dim=-2, keepdim=True)
        response = (blocks @ self.weights).expand(*blocks.shape[:-2], self.num_tx, -1).flatten(-3, -2)
        return response, self.error.expand(response.shape)


def link(inputs: Any) -> dict[str, tuple[Trial, Tensor]]:
    """`taps` is [burst, rx, tx, path]. Each antenna sends one stream, and they share the power."""
    bits, order = torch.from_numpy(inputs["bits"]).float(), torch.from_numpy(inputs["order"])
    size, prefix, noise = int(inputs["num_subcarriers"]), int(inputs["cyclic_prefix"]), float(inputs["noise"])
    pilots, (_, num_rx, num_tx, paths), (k, n) = (
        inputs["pilots"],
        inputs["taps"].shape,
        inputs["generator"].shape,
    )
    # Sionna counts subcarriers from the band's edge. Alternating the taps' signs gives each slot our gain.
    taps = torch.from_numpy(inputs["taps"]) * (-1) ** torch.arange(paths) / num_tx**0.5
    row_bits = 6 * (size - len(pilots)) * num_tx
    symbols, restore = -(-len(order) // (row_bits * num_tx)) * num_tx, order.argsort()
    padding = torch.randint(0, 2, (1, symbols * row_bits - len(order))).float()

    mask = np.zeros((1, num_tx, symbols, size), bool)
    mask[..., pilots] = True
    turns = np.tile(np.eye(num_tx, dtype=np.complex64), symbols // num_tx).repeat(len(pilots), axis=1)
    pattern = ofdm.PilotPattern(mask, num_tx**0.5 * turns[None])
    grid = ofdm.ResourceGrid(
        symbols,
        size,
        1e6 / size,
        num_streams_per_tx=num_tx,
        cyclic_prefix_length=prefix,
        pilot_pattern=pattern,
    )
    points = mapping.Constellation("custom", 6, points=torch.from_numpy(inputs["points"]))
    encode, to_points = LinearEncoder(inputs["generator"]), mapping.Mapper(constellation=points)
    to_grid, modulate = ofdm.ResourceGridMapper(grid), ofdm.OFDMModulator(prefix)
    convolve = channel.ApplyTimeChannel(symbols * (size + prefix), paths)
    demodulate = ofdm.OFDMDemodulator(size, 0, prefix)
    estimate = ofdm.LSChannelEstimator(
        grid, interpolator=WienerInterpolator(pilots, size, paths, noise, num_tx)
    )
    streams = mimo.StreamManagement(np.ones((1, 1), int), num_tx)
    equalise = ofdm.LMMSEEqualizer(grid, streams, whiten_interference=False)  # faster, with the same result
    demap = mapping.Demapper("maxlog", constellation=points)
    variance = torch.tensor(noise)

    def send(decode: LDPCBPDecoder, rows: slice) -> Tensor:
        count = len(bits[rows])
        coded = encode(bits[rows].reshape(-1, k)).reshape(count, -1)[:, order]
        slots = to_points(torch.cat([coded, padding.expand(count, -1)], dim=1))
        sent = modulate(to_grid(slots.reshape(count, 1, -1, num_tx).transpose(2, 3)))
        response = taps[rows].reshape(count, 1, num_rx, 1, num_tx, 1, paths)
        response = response.expand(-1, -1, -1, -1, -1, sent.shape[-1] + paths - 1, -1)
        heard = demodulate(convolve(sent, response, variance))
        separated = equalise(heard, *estimate(heard, variance), variance)
        logits = demap(*(values.transpose(2, 3) for values in separated)).reshape(count, -1)
        return decode(logits[:, restore].reshape(-1, n))[:, :k].reshape(count, -1)

    return tune_ldpc(
        inputs, lambda decode: partial(send, decode), tuple(inputs["batches"].tolist()), len(bits)
    )


def main(job: str, folder: Path) -> None:
    config.seed = 0
    torch._dynamo.config.recompile_limit = 64
    jobs = {
        function.__name__: function for function in (ldpc, nr_ldpc, ldpc_converged, polar, flat_streams, link)
    }
    with torch.no_grad():
        runs = jobs[job](dict(np.load(folder / "inputs.npz")))
    notes = {}
    for key, (trial, bits) in runs.items():
        np.save(folder / f"{key}.npy", bits.numpy().astype(np.uint8))
        notes[key] = {"seconds": trial.seconds, "setting": f"{trial.name}, batch {trial.batch}"}
    (folder / "notes.json").write_text(json.dumps(notes))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
