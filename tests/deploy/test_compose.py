"""What the compose file must say, checked without an engine."""

from pathlib import Path

import pytest
import yaml

from semlink.core.settings import Settings

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize("service", SERVICES)
def test_every_setting_reaches_the_container(service):
    settings = {f"SEMLINK_{name.upper()}" for name in Settings.model_fields}
    assert settings - set(SERVICES[service]["environment"]) == set(), "add it to docker-compose.yml"


@pytest.mark.parametrize("service", SERVICES)
def test_the_proxy_of_dockers_configuration_is_not_overridden(service):
    """Compose would unset a variable that is listed here and missing from the shell."""
    assert [name for name in SERVICES[service]["environment"] if name.lower().endswith("_proxy")] == []


def test_only_the_download_gets_the_hubs_token():
    assert [name for name, service in SERVICES.items() if "HF_TOKEN" in service["environment"]] == ["prepare"]


def test_only_tx_is_published_and_only_on_loopback():
    assert {name: service["ports"] for name, service in SERVICES.items() if "ports" in service} == {
        "tx": ["127.0.0.1:${SEMLINK_PORT:-8000}:8000"]
    }
