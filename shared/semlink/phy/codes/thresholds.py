"""How good a channel each code needs."""


def required_information(name: str, size: int, count: int) -> float:
    """For a block of `count` codewords with `size` information bits each, by the normal approximation."""
    from semlink.phy.codes import CODES

    length = CODES[name].coded_length(size)
    rate = (size + (11 if name.startswith("polar") else 0)) / length
    return min(
        1.0, 1.08 * rate + (3.6 + 0.1 * count.bit_length()) * (0.65 * rate * (1 - rate) * 2 / length) ** 0.5
    )
