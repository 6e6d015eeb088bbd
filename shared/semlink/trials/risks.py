"""What may happen at a point too rarely for a short trial to see it, and how often at most."""

import math
import statistics
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from semlink.channel.impairments.interference import Interference
from semlink.channel.spec import CHANNELS, EXTERNAL
from semlink.core.reply import Cost, Reply
from semlink.link.adaptation.rates import FINAL_LOSS, MODEL_MARGIN_DB
from semlink.link.csi.forecast import OUTAGE
from semlink.link.framing.packets import CHECK_BITS
from semlink.link.harq.adaptive import SILENCE_DB
from semlink.link.harq.short import POLAR
from semlink.link.plain import BLOCK_OUTAGE
from semlink.metrics.base import Risks
from semlink.phy.coded_modulation import segmentation
from semlink.phy.codes import CODES
from semlink.phy.codes.thresholds import nr_required_information
from semlink.phy.qam import MODULATIONS
from semlink.radio.config import CAPACITY, PACKET_CODES
from semlink.schemes import erasure
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.picture.layout import MAX_BITS_A_USE
from semlink.schemes.picture.plan import FADE_MARGIN_DB, LEAST_STALE_SNR_DB
from semlink.session.ends import open_end
from semlink.session.setup import Setup
from semlink.trials.outage import deep_fade_rate, isi_to_noise, outage_probability

ADAPTIVE_CODES = (*PACKET_CODES, POLAR)
"""What a reply may name as its code when the link chose the rate."""
LOWEST_SNR_DB = -10.0
"""Below this the link runs out of rates, and rx begins to miss analog bursts."""
NAMED_CODE_LOSS = 0.01
"""The block error rate at a named code's threshold, for which `modulation=auto` plans."""
NAMED_CODE_MARGIN_DB = 0.3
"""How far above that threshold the error rate falls to `FINAL_LOSS`. A fade seldom lands within so small a margin."""
SHORT_CODE_GAP_DB = 3.0
"""How far from capacity a short block, or one whose code is not known, is taken to be."""
LEAST_FILE_BITS = 256
"""The shortest file of an image codec, with the link's header."""
MAX_ISI_TO_NOISE = 0.1
"""With more ISI than this share of the noise, the link's margins no longer hold."""
BASE_GAP_DB = 2.0
"""How far the code of an analog picture's base layer is from QPSK's capacity."""
ANALOG = "analog"
"""The `code` of an analog picture. Its coded bits are a base layer, without which it drops to a thumbnail."""
DENSEST = max(MODULATIONS.values(), key=lambda modulation: modulation.bits)
"""It stands in for the denser grids on which a scheme may send `Levels`."""


class Demand(NamedTuple):
    """A fade is in outage if it carries fewer bits a channel use than this, on this modulation and with this margin."""

    bits_a_use: float
    modulation: str | None = None
    margin_db: float = 0.0


def risks_of(setup: Setup, replies: list[Reply]) -> Risks:
    channel, link = setup.channel, setup.link
    is_drawn_once = "doppler_hz" in CHANNELS[channel.channel] and channel.fading == "block"
    fading = is_drawn_once or channel.channel == EXTERNAL
    return Risks(
        fading=fading or Interference.name in channel.impairments,  # each item meets another interferer
        loss_rate=_max_loss_rate(setup, replies, fading),
        deep_fade_rate=1 if channel.channel == EXTERNAL else deep_fade_rate(channel, link, SHORT_CODE_GAP_DB),
        adapts=link.csi != "none" and link.max_retransmissions is not None,  # as every packet's header does
        max_retransmissions=link.max_retransmissions or 0,
        max_channel_uses=link.max_channel_uses or math.inf,
        max_bandwidth_ratio=link.bandwidth_ratio or math.inf,
        counts_pilots=link.count_pilots,
    )


def _max_loss_rate(setup: Setup, replies: list[Reply], fading: bool) -> float:
    """The outage probability, plus what the link plans to lose in noise, plus erasures. 1 where none is known.

    A picture that drops to a rough copy counts too, as it moves a mean almost as far as a lost one.
    """
    channel, link = setup.channel, setup.link
    sent = [(reply, reply.cost) for reply in replies if reply.cost and reply.cost.channel_uses]
    codes = {reply.link.code for reply, cost in sent if cost.coded_bits and link.code != CAPACITY}
    digital = bool(codes - {ANALOG})
    unbounded = channel.channel == EXTERNAL or Interference.name in channel.impairments
    if unbounded or (digital and _defeats_the_margins(setup)) or (codes and _risks_a_weak_stream(link)):
        return 1
    erased = channel.packet_loss ** (1 + (link.max_retransmissions or 0))
    rate = max((_erasure_loss(link, cost, erased) for _, cost in sent), default=0) if erased else 0
    if channel.channel == "ideal" or (channel.medium == "bits" and channel.crossover == 0):
        return min(rate, 1)
    estimation_db = _estimation_loss_db(replies, channel.snr_db)
    demands = {Demand(_capacity(LOWEST_SNR_DB))}
    if fading and ANALOG in codes:
        demands.add(_base_layer_demand(setup))
        rate += OUTAGE * bool(channel.doppler_hz)  # of the forecast for which the base may be coded
    is_capped = bool(link.max_channel_uses or link.bandwidth_ratio)
    coded = [(reply, cost) for reply, cost in sent if reply.link.code or cost.coded_bits]
    is_capped = is_capped or bool(coded and open_end(link, "tx").kind.is_capped)
    for reply, cost in coded:
        demands.update(_demands(setup, reply, cost, fading, is_capped, estimation_db))
    rising = sorted(demands, key=lambda demand: demand.bits_a_use)
    strictest = {(demand.modulation, demand.margin_db): demand for demand in rising}
    rate += max(outage_probability(channel, link, *demand) for demand in strictest.values())
    if fading and _knows_only_the_mean(link) and (digital or link.code == CAPACITY):
        rate += BLOCK_OUTAGE
    if codes:
        rate += NAMED_CODE_LOSS if link.code in CODES and link.modulation == "auto" else FINAL_LOSS
    return min(float(rate), 1)


def _risks_a_weak_stream(link: LinkConfig) -> bool:
    """Only power loading on known eigenmodes is sure to carry what one stream would."""
    knows_modes = link.csi == "perfect" if link.is_plain else link.csi != "none"
    return link.multiplexes and not (link.loads_power and knows_modes)


def _knows_only_the_mean(link: LinkConfig) -> bool:
    return link.is_plain and link.csi == "estimated"


def _capacity(snr_db: float) -> float:
    return math.log2(1 + 10 ** (snr_db / 10))


def _base_layer_demand(setup: Setup) -> Demand:
    """It is coded for `FADE_MARGIN_DB` below the planned SNR. Under Doppler, a report is taken to give the mean."""
    channel, link = setup.channel, setup.link
    planned_db = [link.assumed_snr_db if link.csi == "none" or channel.feedback_ber else LEAST_STALE_SNR_DB]
    if (channel.doppler_hz and link.csi != "none") or _knows_only_the_mean(link):
        planned_db.append(channel.snr_db)
    bits_a_use = _capacity(max(planned_db) - FADE_MARGIN_DB - BASE_GAP_DB)
    return Demand(min(bits_a_use, MAX_BITS_A_USE), "qpsk", BASE_GAP_DB)


def _erasure_loss(link: LinkConfig, cost: Cost, erased: float) -> float:
    """The chance that more packets are erased than there is parity for, if each is with the chance `erased`."""
    if not isinstance(parity := link.scheme_fields.get("parity"), int | float):
        return max(cost.side_bits // CHECK_BITS, 1) * erased  # no more packets than CRCs fit the side bits
    sent_bits = cost.source_bits + cost.side_bits  # the budget lay less than a packet above this
    layouts = (erasure.Layout.within(sent_bits + more, parity) for more in (0, erasure.PACKET_BITS))
    return max(float(bdtrc(one.num_parity, one.num_source + one.num_parity, erased)) for one in layouts)


def _defeats_the_margins(setup: Setup) -> bool:
    """The link's margins hold on a still channel, with an undamaged report of a whole sounding, and no distortion."""
    channel = setup.channel
    disturbed = bool(channel.impairments or channel.doppler_hz or channel.feedback_ber)
    return disturbed or setup.link.count_pilots or isi_to_noise(channel, setup.link) > MAX_ISI_TO_NOISE


def _estimation_loss_db(replies: list[Reply], snr_db: float) -> float:
    """The error of rx's channel estimate adds to the noise. Rounding lets batches share an outage probability."""
    errors = [reply.link.estimation_mse or 0 for reply in replies]
    return round(10 * math.log10(1 + statistics.median(errors) * 10 ** (snr_db / 10)), 1)


def _demands(
    setup: Setup, reply: Reply, cost: Cost, fading: bool, is_capped: bool, estimation_db: float
) -> list[Demand]:
    """A fixed MCS needs its own rate. An adaptive one under a cap needs a rate at which the shortest file fits."""
    link = setup.link
    code, blind, demands = reply.link.code, link.csi == "none", []
    modulation = MODULATIONS.get(reply.link.modulation or "qpsk", DENSEST)
    num_bits = max(cost.source_bits + cost.side_bits, 1)
    if link.code_rate:
        modulation = MODULATIONS["bpsk"] if link.modulation == "auto" and not blind else modulation
        information = _fixed_rate_information(num_bits, link.code_rate)
        demands.append(Demand(information * modulation.bits, modulation.name, estimation_db))
    elif code == CAPACITY and blind:
        demands.append(Demand(_capacity(link.assumed_snr_db)))
    elif code in CODES:
        modulation = MODULATIONS["bpsk"] if link.modulation == "auto" and not blind else modulation
        information = min(CODES[code].required_information(num_bits), 1 - FINAL_LOSS / num_bits)
        margin_db = estimation_db + (0 if fading else NAMED_CODE_MARGIN_DB)
        demands.append(Demand(information * modulation.bits, modulation.name, margin_db))
    elif code in ADAPTIVE_CODES and blind:
        # Each HARQ retry plans for a lower SNR, unless a cap leaves no room for it or an erasure takes it.
        can_retry = fading and not is_capped and not setup.channel.packet_loss
        planned_db = link.assumed_snr_db - SILENCE_DB * (link.max_retransmissions or 0) * can_retry
        demands.append(Demand(float(modulation.information(np.array(planned_db)).sum()), modulation.name))
    elif code not in (*ADAPTIVE_CODES, ANALOG) and cost.coded_bits and (blind or reply.link.modulation):
        code_rate = round(num_bits / cost.coded_bits, 2)
        demands.append(Demand(code_rate * modulation.bits, modulation.name, SHORT_CODE_GAP_DB))
    if fading and is_capped and not blind and (code in CODES or code in ADAPTIVE_CODES):
        least_bits = LEAST_FILE_BITS + (reply.payload.num_bits if reply.payload else 0)
        demands.append(Demand(round(least_bits / _cap(link, cost), 3), None, SHORT_CODE_GAP_DB))
    return demands


def _fixed_rate_information(num_bits: int, code_rate: float) -> float:
    """What a coded bit must bring for `FINAL_LOSS`. It is rounded up, so that batches share an outage probability."""
    graph, count = segmentation(num_bits, math.ceil(num_bits / code_rate))
    needed = nr_required_information(
        graph, -(-num_bits // count), code_rate, FINAL_LOSS / count, MODEL_MARGIN_DB
    )
    return math.ceil(200 * needed) / 200


def _cap(link: LinkConfig, cost: Cost) -> float:
    """In slots of data. Under a budget of the kind of source's own, it is at least what was used."""
    pilot_uses, by_ratio = cost.pilot_uses * link.count_pilots, math.inf
    if link.bandwidth_ratio and cost.bandwidth_ratio:
        by_ratio = (cost.channel_uses + pilot_uses) * link.bandwidth_ratio / cost.bandwidth_ratio
    cap = min(link.max_channel_uses or math.inf, by_ratio)
    return max(cap - pilot_uses, 1) if math.isfinite(cap) else cost.channel_uses
