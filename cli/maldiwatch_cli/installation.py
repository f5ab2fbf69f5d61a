"""One installation's settings and database, as every command finds them."""

import getpass
import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import quote, unquote

from pydantic import Field, ValidationError, model_validator

from maldiwatch.broker.link import BrokerSettings
from maldiwatch.errors import UsageError
from maldiwatch.laboratory.settings import LabelSettings
from maldiwatch.senders import LOCAL, NAME, Sender
from maldiwatch.settings import Address, Section
from maldiwatch_cli.site_names import check_sections, refuse_misspelt, refuse_unknown
from maldiwatch_hub.settings import SiteSettings
from maldiwatch_hub.web.settings import WebSettings
from maldiwatch_trainer.service.settings import TrainerSettings
from maldiwatch_worker.settings import WorkerSettings

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from maldiwatch_hub.clocks import Clocks

Name = Annotated[str, Field(pattern=f"^{NAME.pattern}$")]


class MetricsSettings(Section):
    listen: Address | None = Field(default=None, description="Where a service serves /metrics.")


class WatchSettings(Section):
    site: str = Field(
        default=LOCAL.site, description="The site of the instrument that `watch` watches."
    )
    instrument: Name = Field(default=LOCAL.instrument, description="That instrument's name.")

    @property
    def sender(self) -> Sender:
        return Sender(self.site, self.instrument)


class Settings(Section):
    database: str = Field(repr=False, description="sqlite:///FILE or postgresql://USER@HOST/NAME.")
    broker: BrokerSettings | None = None
    metrics: MetricsSettings = MetricsSettings()
    watch: WatchSettings = WatchSettings()
    worker: WorkerSettings = WorkerSettings()
    sites: dict[str, SiteSettings] = Field(default_factory=dict)
    labels: LabelSettings = LabelSettings()
    trainer: TrainerSettings = TrainerSettings()
    web: WebSettings = WebSettings()

    @property
    def site_names(self) -> set[str]:
        return {name for names in self._sites_by_section().values() for name in names}

    @property
    def clocks(self) -> "Clocks":
        from maldiwatch_hub.clocks import Clocks  # SQLAlchemy is slow to import.

        return Clocks(self.sites)

    @model_validator(mode="after")
    def _sites_agree(self) -> Self:
        check_sections(self._sites_by_section())
        return self

    def _sites_by_section(self) -> dict[str, Collection[str]]:
        return {
            "sites": self.sites,
            "labels.sites": self.labels.sites,
            "worker.conditions": self.worker.conditions,
            "watch.site": [self.watch.site] if "site" in self.watch.model_fields_set else [],
        }

    def need_broker(self) -> BrokerSettings:
        if self.broker is None:
            raise UsageError("this needs a [broker] section in the settings (--config)")
        return self.broker


def home_folder(home: Path | None) -> Path:
    return (home or Path.home() / ".maldiwatch").absolute()


def make_home(home: Path | None) -> Path:
    folder = home_folder(home)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot create {folder}: {error.strerror}") from None
    return folder


def load_settings(config: Path | None, home: Path | None) -> Settings:
    """From `config`, else from the home's `maldiwatch.toml`, else the defaults."""
    file = config or home_folder(home) / "maldiwatch.toml"
    try:
        written = tomllib.loads(file.read_text("utf-8-sig")) if config or file.exists() else {}
        if config:
            written = _with_accounts(written)
        written = {"database": _home_database(home), **written}
        return Settings.model_validate(written, context=file.absolute().parent)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{file}: {'; '.join(faults)}") from None
    except (OSError, ValueError, UsageError) as error:
        raise UsageError(f"{file}: {error}") from None


def open_store(config: Path | None, home: Path | None) -> "Engine":
    # SQLAlchemy is slow to import, and some commands need only the settings.
    from maldiwatch.store.database import open_database

    return open_database(store_url(config, home))


def known_sites(config: Path | None, home: Path | None) -> set[str]:
    """The sites that the settings name, or that have an instrument, a result or a model."""
    from maldiwatch.store.spectra.sites import recorded_sites

    with open_store(config, home).connect() as connection:
        return load_settings(config, home).site_names | recorded_sites(connection)


def check_site(
    site: str | None, config: Path | None, home: Path | None, *, may_be_new: bool = False
) -> None:
    """Refuse a command's site if it is unknown or, where it may be new, if it looks misspelt."""
    if site is None:
        return
    # A name that can be none is refused before a database is opened, or made.
    known = (
        known_sites(config, home)
        if NAME.fullmatch(site)
        else load_settings(config, home).site_names
    )
    (refuse_misspelt if may_be_new else refuse_unknown)(site, known)


def store_url(config: Path | None, home: Path | None) -> str:
    url = load_settings(config, home).database
    if url == _home_database(home):
        make_home(home)
    return url


def is_unmade(database: str) -> bool:
    """Whether it is an SQLite file that merely looking into would create."""
    file = database.removeprefix("sqlite:///")
    return file != database and not Path(unquote(file)).exists()


def whoami() -> str:
    """The name that goes into the audit trail: the person, if they act through sudo."""
    return os.environ.get("SUDO_USER") or getpass.getuser()


def _with_accounts(written: dict[str, Any]) -> dict[str, Any]:
    """Each service's own addresses and passwords, so that all can share a file that has none."""
    if url := os.environ.get("MALDIWATCH_DATABASE"):
        written = {"database": url} | written
    broker = written.get("broker", {})
    if not isinstance(broker, dict) or "url" in broker:
        return written
    if url := os.environ.get("MALDIWATCH_BROKER"):
        return written | {"broker": broker | {"url": url}}
    # The trainer has a database and no broker. With neither, the missing key is an error.
    return written | {"broker": None} if "MALDIWATCH_DATABASE" in os.environ else written


def _home_database(home: Path | None) -> str:
    return f"sqlite:///{quote(str(home_folder(home) / 'maldiwatch.db'))}"
