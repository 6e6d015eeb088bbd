"""Which driver goes with which base of a scheme."""

from semlink.errors import PluginError
from semlink.schemes.base.codec import ImageCodec
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.symbols import SymbolScheme
from semlink.schemes.base.two_modes import TwoModeScheme
from semlink.session.drivers import Driver
from semlink.session.ends import End
from semlink.session.packet_driver import PacketDriver
from semlink.session.symbol_driver import SymbolDriver
from semlink.session.two_mode_driver import TwoModeDriver


def driver_for(end: End) -> Driver:
    match end.scheme:
        case TwoModeScheme() as scheme:
            return TwoModeDriver(end, scheme)
        case PacketScheme() as scheme:
            return PacketDriver(end, scheme)
        case SymbolScheme() as scheme:
            return SymbolDriver(end, scheme)
        case ImageCodec() as codec:
            return SymbolDriver(end, codec.burst_scheme)
    raise PluginError(
        f"{end.scheme.title()} must be an ImageCodec, ImageCompressor, SymbolScheme or PacketScheme"
    )
