"""The settings in a user's shell reach the containers."""

import httpx
import pytest


@pytest.fixture
def stack(compose, own_settings):
    compose.up(**own_settings)
    return compose


def test_the_key_is_needed_and_is_enough(stack):
    assert stack.http.post("/transmit", data={"text": "hello"}).is_success
    with httpx.Client(base_url=stack.url, trust_env=False) as stranger:
        assert stranger.post("/transmit", data={"text": "hello"}).status_code == 401
        assert stranger.get("/metrics").status_code == 401


@pytest.mark.parametrize(("service", "port"), [("channel", 8001), ("rx", 8002)])
def test_the_peers_have_the_key_and_the_log_level(stack, service, port):
    container = stack.container(service)
    assert b"SEMLINK_API_KEY" in container.exec_run(f"python /opt/semlink/healthy.py {port} /metrics").output
    assert b'"route": "/readyz"' in container.logs()


def test_a_folder_of_weights_needs_no_network(stack, own_settings):
    assert own_settings["SEMLINK_MODELS_DIR"] in [
        mount["Source"] for mount in stack.container("rx").attrs["Mounts"]
    ]
    assert stack.container("proxy").logs() == b""


def test_a_mounted_plug_in_sends_a_picture(stack, cat_png):
    fields = {"scheme": "thumbnail", "gamma": 0.8, "bandwidth_ratio": "1/12", "channel": "awgn", "snr_db": 20}
    reply = stack.http.post("/transmit", files={"image": cat_png}, data=fields).raise_for_status().json()
    assert reply["scheme"] == "thumbnail" and reply["image"]["psnr_db"] > 25
