"""Settings, read from SEMLINK_* variables."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

TCP_ADDRESS = r"^tcp://[A-Za-z0-9][\w.-]*:\d{1,5}$"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SEMLINK_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    url: str = "http://127.0.0.1:8000"
    channel_url: str = "http://127.0.0.1:8001"
    rx_url: str = "http://127.0.0.1:8002"
    scheduler: str | None = None
    scheduler_if_present: str | None = None
    external_send: str | None = Field(None, pattern=TCP_ADDRESS)
    external_receive: str | None = Field(None, pattern=TCP_ADDRESS)
    external_timeout_s: float = Field(5, gt=0)
    api_key: SecretStr | None = None
    allowed_hosts: list[str] = []
    peer_timeout_s: float = Field(20, gt=0)
    max_wait_s: float = Field(600, gt=0)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    models_dir: Path | None = None
    tasks_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/semlink/tasks")
    bundles_dir: Path = Field(default_factory=lambda given: given["tasks_dir"].parent / "bundles")
    state_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/semlink/state")
    data_dir: Path | None = None
    plugins_dir: Path | None = None

    threads: int = Field(default_factory=lambda: min(os.cpu_count() or 1, 8), ge=1)
    onnx_provider: str = "CPUExecutionProvider"
    max_queued_requests: int = Field(32, ge=1)
    max_queued_bytes: int = Field(512 << 20, ge=1)

    def auth_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key.get_secret_value()}"} if self.api_key else {}
