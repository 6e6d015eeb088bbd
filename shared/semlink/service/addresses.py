"""Which hosts are this machine."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach the host, given as a name or an address."""
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower().rstrip(".") == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def is_this_machine(host: str) -> bool:
    """Whether a call to the host stays on this machine. A proxy would take it for its own machine."""
    return (
        is_loopback(host)
        or host.strip("[]") in ("0.0.0.0", "::")
        or host.lower().rstrip(".").endswith(".localhost")
    )
