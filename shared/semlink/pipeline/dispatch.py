"""Which driver goes with which base of a scheme."""

from semlink.errors import PluginError
from semlink.pipeline.drivers import Driver
from semlink.pipeline.ends import End
from semlink.pipeline.packet_driver import PacketDriver
from semlink.pipeline.symbol_driver import SymbolDriver
from semlink.pipeline.two_mode_driver import TwoModeDriver
from semlink.schemes.base.codec import ImageCodec, as_symbol_scheme
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.symbols import SymbolScheme
from semlink.schemes.base.two_modes import TwoModeScheme


def driver_for(end: End) -> Driver:
    match end.scheme:
        case TwoModeScheme() as scheme:
            return TwoModeDriver(end, scheme)
        case PacketScheme() as scheme:
            return PacketDriver(end, scheme)
        case SymbolScheme() as scheme:
            return SymbolDriver(end, scheme)
        case ImageCodec() as codec:
            return SymbolDriver(end, as_symbol_scheme(codec))
    raise PluginError(
        f"{end.scheme.title()} must be an ImageCodec, ImageCompressor, SymbolScheme or PacketScheme"
    )
