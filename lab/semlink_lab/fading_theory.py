"""Closed forms for the BER of QPSK on i.i.d. Rayleigh fading. Each `snr` is one stream's mean Es/N0 at one antenna."""

from math import comb

from scipy import integrate, stats


def combined_ber(snr: float, branches: int) -> float:
    """With maximal-ratio combining (Proakis). ZF leaves each stream num_rx − num_streams + 1 branches."""
    wrong = (1 - (snr / (2 + snr)) ** 0.5) / 2
    return wrong**branches * sum(comb(branches - 1 + k, k) * (1 - wrong) ** k for k in range(branches))


def lmmse_ber(snr: float, count: int) -> float:
    """For `count` streams and antennas, by the SINR's exact law (Gao, Smith and Clark, 1998).

    It takes the interference for Gaussian, and so is a few percent off for streams of QPSK.
    """

    def below(sinr: float) -> float:
        terms = (
            sum(comb(count - 1, i) * sinr**i for i in range(count - k)) * stats.poisson.pmf(k, sinr / snr)
            for k in range(count)
        )
        return 1 - sum(terms) / (1 + sinr) ** (count - 1)

    return integrate.quad(lambda x: below(x * x) * stats.norm.pdf(x), 0, 10)[0]
