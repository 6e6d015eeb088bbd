"""Under count_pilots: the frames of a message's bursts, and the uses that a cap then leaves for its data."""

from semlink.link.csi.sounding import SOUNDING_BLOCKS
from semlink.link.csi.state import read_reports
from semlink.link.csi.timetable import Demand, affords_preamble
from semlink.link.ledger import Ledger
from semlink.radio.config import CAPACITY, RadioConfig


def burst_pilots(num_uses: int, link: RadioConfig, lean_pilots: int | None) -> int:
    """The pilot uses of a burst of so many uses of data."""
    ofdm, block = link.with_pilots(lean_pilots).ofdm, link.block_symbols
    symbols = -(-num_uses // (len(ofdm.data) * block)) * block
    return symbols * len(ofdm.pilots) + (0 if lean_pilots else block * len(ofdm.used))


def uses_within(room: int, link: RadioConfig, lean_pilots: int | None) -> int:
    """The most uses of data in one burst that takes at most `room` with its pilots."""
    if link.code == CAPACITY:  # which sends no burst
        return room
    ofdm, block = link.with_pilots(lean_pilots).ofdm, link.block_symbols
    blocks, rest = divmod(max(room - burst_pilots(0, link, lean_pilots), 0), block * len(ofdm.used))
    return blocks * block * len(ofdm.data) + max(rest - block * len(ofdm.pilots), 0)


def least_uses(demand: Demand) -> int:
    """The pilots of the shortest transmission, and one slot of data."""
    link = demand.link
    sounded = (link.csi != "none") * (demand.first_sounding() or len(link.ofdm.used))
    lean_pilots = link.ofdm.num_pilots if demand.is_lean else None
    return SOUNDING_BLOCKS * link.block_symbols * sounded + burst_pilots(1, link, lean_pilots) + 1


def choose_frames(ledger: Ledger, demand: Demand) -> int | None:
    """Settle the ledger's frames once it has been sounded. Returns the cap on its data, if the link has one."""
    link, cap = demand.link, demand.link.max_channel_uses
    ledger.max_total_uses = cap
    ledger.lean_pilots = demand.lean_pilots(ledger.state, ledger.room, checked=len(ledger.soundings) > 1)
    if ledger.lean_pilots not in (None, link.ofdm.num_pilots):
        (ledger.state,) = read_reports([ledger.rx_report], link.with_pilots(ledger.lean_pilots))
    return None if cap is None else uses_within(int(ledger.room), link, ledger.lean_pilots)


def leave_lean_frames(ledger: Ledger, link: RadioConfig, room: float) -> None:
    """Have its retries go in full frames, if so many uses leave room for that."""
    if ledger.lean_pilots and not ledger.retry_state and affords_preamble(link, room):
        (ledger.retry_state,) = read_reports([ledger.rx_report], link, ledger.state.num_streams)
