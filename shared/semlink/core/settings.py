"""Settings, read from SEMLINK_* variables.

Each entry (a command, a service, a public call, a block on a Dask worker) opens a `settings_scope`. The code
under it takes `Settings` as an argument or, where the chain of calls is long, asks for `current_settings`.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

TCP_ADDRESS = r"^tcp://[A-Za-z0-9][\w.-]*:\d{1,5}$"
P = ParamSpec("P")
T = TypeVar("T")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SEMLINK_", env_ignore_empty=True, frozen=True)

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
    under_compose: bool = False
    tasks_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/semlink/tasks")
    bundles_dir: Path = Field(default_factory=lambda given: given["tasks_dir"].parent / "bundles")
    state_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/semlink/state")
    max_kept_bytes: int = Field(32 << 30, ge=1)
    data_dir: Path | None = None
    plugins_dir: Path | None = None

    threads: int = Field(default_factory=lambda: min(os.cpu_count() or 1, 8), ge=1)
    onnx_provider: str = "CPUExecutionProvider"
    max_queued_requests: int = Field(32, ge=1)
    max_queued_bytes: int = Field(512 << 20, ge=1)

    def auth_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key.get_secret_value()}"} if self.api_key else {}


class _Scope:
    """Reading the environment takes longer than a short transmission, so it waits for the first need."""

    def __init__(self, settings: Settings | None) -> None:
        self._settings = settings

    def settings(self) -> Settings:
        if self._settings is None:
            self._settings = Settings()
        return self._settings


_scope: ContextVar[_Scope | None] = ContextVar("settings", default=None)


@contextmanager
def settings_scope(settings: Settings | None = None) -> Iterator[None]:
    """A block, or a decorated function, has these settings, else the enclosing scope's, else the environment's."""
    token = _scope.set(_Scope(settings) if settings else _scope.get() or _Scope(None))
    try:
        yield
    finally:
        _scope.reset(token)


def current_settings() -> Settings:
    """The scope's settings. A call from outside every scope reads the environment."""
    return (_scope.get() or _Scope(None)).settings()


def with_current_settings(function: Callable[P, T]) -> Callable[P, T]:
    """The function for another thread, which would not inherit the scope."""
    return settings_scope(current_settings())(function)
