"""The quality of the link, as Prometheus reads it from tx."""

import pytest
from prometheus_client.parser import text_string_to_metric_families


def added_by(client, scheme, send):
    """What `send` returns, and how much it adds to each sample, by its name and bucket."""

    def samples():
        families = text_string_to_metric_families(client.request("GET", "/metrics").text)
        return {
            (sample.name, sample.labels.get("le")): sample.value
            for family in families
            for sample in family.samples
            if sample.labels.get("scheme") == scheme and sample.labels.get("profile") == "tuned"
        }

    before, result = samples(), send()
    return result, {key: value - before.get(key, 0) for key, value in samples().items()}


def test_the_estimated_snr_and_the_agreement_with_the_clean_class(client, cat_png):
    replies, added = added_by(
        client,
        "label",
        lambda: [
            client.transmit(cat_png, scheme="label", channel="awgn", snr_db=s, seed=1) for s in (-30, 5, 25)
        ],
    )
    estimates = [r.link.estimated_snr_db for r in replies if r.link.estimated_snr_db is not None]
    assert [reply.prediction.label == "cat" for reply in replies] == [False, True, True]
    assert (added["semlink_predictions_total", None], added["semlink_agreements_total", None]) == (3, 2)
    buckets = [added["semlink_estimated_snr_db_bucket", edge] for edge in ("0.0", "10.0", "30.0")]
    assert buckets == [len(estimates) - 2, len(estimates) - 1, len(estimates)]


def test_the_psnr(client, cat_png):
    reply, added = added_by(
        client, "separate", lambda: client.transmit(cat_png, scheme="separate", channel="ideal")
    )
    assert added["semlink_psnr_db_count", None] == 1
    assert added["semlink_psnr_db_sum", None] == pytest.approx(reply.image.psnr_db)
