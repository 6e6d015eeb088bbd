"""`--scale rx=2 --scale channel=2`, watched by Prometheus."""

import json
import shutil
from urllib.parse import urlencode

import pytest

from deploy.engine.compose import until
from deploy.engine.trial import Trial


@pytest.fixture
def stack(compose, undisturbed, own_settings):
    compose.up("--scale=rx=2", "--scale=channel=2", **own_settings)
    return compose


@pytest.fixture
def query(stack, own_settings):
    """Asks this machine's Prometheus, which runs on the stack's network with the project's scrape configuration."""
    if not (program := shutil.which("prometheus")):
        pytest.skip("prometheus is not installed")
    (stack.checkout / "semlink-key").write_text(own_settings["SEMLINK_API_KEY"] + "\n")
    container = stack.engine.containers.run(
        stack.name,
        ["/prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/tmp/series"],
        volumes=[
            f"{program}:/prometheus:ro",
            f"{stack.checkout}/deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro",
            f"{stack.checkout}/semlink-key:/etc/prometheus/semlink-key:ro",
        ],
        network=stack.network,
        use_config_proxy=False,
        detach=True,
    )

    def values_by_service(expression):
        path = "/api/v1/query?" + urlencode({"query": f"sum by (service) ({expression})"})
        failed, output = container.exec_run(["python", "-S", "/opt/semlink/healthy.py", "9090", path])
        rows = [] if failed else json.loads(output)["data"]["result"]
        return {row["metric"]["service"]: float(row["value"][1]) for row in rows}

    yield values_by_service
    print(container.logs().decode())
    container.remove(force=True)


def calls_answered(container):
    return container.logs().count(b'"method": "POST"')


def test_a_trial_is_spread_over_all_replicas(stack, undisturbed):
    before = {replica: calls_answered(replica) for replica in stack.containers()}
    assert Trial(stack).results() == undisturbed
    for service in ("channel", "rx"):
        calls = [calls_answered(replica) - before[replica] for replica in stack.containers(service)]
        assert len(calls) == 2 and min(calls) > 0.2 * sum(calls)


def test_prometheus_finds_every_replica_and_the_links_quality(stack, query, cat_png):
    for fields in ({}, {"scheme": "separate"}):
        assert stack.http.post(
            "/transmit", files={"image": cat_png}, data={"snr_db": 20, "seed": 1} | fields
        ).is_success
    until(lambda: query("up") == {"tx": 1, "channel": 2, "rx": 2})
    until(lambda: query("semlink_psnr_db_count").get("tx"))
    assert 20 < query("semlink_psnr_db_sum")["tx"] / query("semlink_psnr_db_count")["tx"] < 60
    assert query("semlink_estimated_snr_db_count")["tx"] >= 2
    assert 0 < query("semlink_agreements_total")["tx"] <= query("semlink_predictions_total")["tx"]


def test_losing_a_replica_of_each_loses_no_trial_and_no_request(stack, undisturbed):
    replicas = [stack.containers(service)[0] for service in ("rx", "channel")]
    trial = Trial(stack).wait_until_begun()
    for replica in replicas:
        replica.kill()
    assert not trial.is_done()
    assert [stack.http.post("/transmit", data={"text": "hello"}).status_code for _ in range(6)] == [200] * 6
    assert trial.results() == undisturbed
