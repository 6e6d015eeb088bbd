#!/usr/bin/python3
"""GNU Radio's channel model, as the flowgraph of `channel=external`, or from one file to another.

It needs the Python that has GNU Radio, and nothing of semlink. For a radio, connect `source` to its sink block
through a gain of about 0.2, and its source block to `sink`.
"""

import argparse
import signal

from gnuradio import blocks, channels, gr, zeromq


def read_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--source", default="tcp://127.0.0.1:5555", help="SEMLINK_EXTERNAL_SEND, or a cf32 file"
    )
    parser.add_argument(
        "--sink", default="tcp://127.0.0.1:5556", help="SEMLINK_EXTERNAL_RECEIVE, or a cf32 file"
    )
    parser.add_argument("--snr-db", type=float, default=20, help="as semlink's snr_db")
    parser.add_argument("--cfo-hz", type=float, default=0, help="the frequency offset")
    parser.add_argument("--sample-rate-hz", type=float, default=1e6, help="turns that into cycles a sample")
    parser.add_argument("--clock-offset-ppm", type=float, default=0, help="how much faster rx's clock runs")
    parser.add_argument("--taps", type=complex, nargs="+", default=[1], help="scaled to an energy of 1")
    parser.add_argument("--seed", type=int, default=1, help="of the noise")
    return parser.parse_args()


def main():
    options, size = read_options(), gr.sizeof_gr_complex
    energy = sum(abs(tap) ** 2 for tap in options.taps)
    model = channels.channel_model(
        noise_voltage=10 ** (-options.snr_db / 20),
        frequency_offset=options.cfo_hz / options.sample_rate_hz,
        epsilon=1 / (1 + options.clock_offset_ppm * 1e-6),
        taps=[tap / energy**0.5 for tap in options.taps],
        noise_seed=options.seed,
    )
    from_socket, to_socket = (name.startswith("tcp://") for name in (options.source, options.sink))
    source = (
        zeromq.pull_source(size, 1, options.source)
        if from_socket
        else blocks.file_source(size, options.source)
    )
    sink = zeromq.push_sink(size, 1, options.sink) if to_socket else blocks.file_sink(size, options.sink)
    flowgraph = gr.top_block()
    flowgraph.connect(source, model, sink)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    flowgraph.start()
    print("running", flush=True)
    flowgraph.wait()


if __name__ == "__main__":
    main()
