"""What a request's fields come to."""

from dataclasses import dataclass, field

from semlink.channel.spec import ChannelSpec
from semlink.link.csi.memory import KeptCsi
from semlink.link.ledger import Ledger
from semlink.radio.config import CAPACITY
from semlink.schemes.base.link_config import LinkConfig
from semlink.session.clock import Clock


@dataclass(frozen=True)
class Setup:
    """The fields of a request, checked, dealt to the link and the channel, and with every default filled in."""

    link: LinkConfig
    channel: ChannelSpec
    seed: int
    probe: bool = False
    record: bool = False
    metrics: tuple[str, ...] = ()
    clock: Clock = field(default_factory=Clock)
    kept_csi: KeptCsi | None = field(default=None, compare=False)
    in_session: bool = False
    """Further messages may follow, so the reply says where the session stands."""

    def end(self, ledger: Ledger) -> int:
        """When a message is over, in samples. code=capacity sends none, but would take as long as its slots."""
        end, ofdm = self.clock.now(ledger, self.channel), self.link.ofdm
        if self.link.code == CAPACITY and self.channel.has_waveform:
            end += -(-ledger.cost.channel_uses // len(ofdm.data)) * ofdm.symbol_samples
        return end

    def duration_ms(self, ledger: Ledger) -> float | None:
        """How long a message took. Only a waveform has time."""
        if not self.channel.has_waveform:
            return None
        return 1e3 * (self.end(ledger) - self.clock.start) / self.channel.sample_rate_hz
