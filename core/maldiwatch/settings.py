"""The ground rules for a section of the settings file. Each service defines its own sections."""

from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator


class Section(BaseModel):
    """A misspelt key is an error, and the error does not echo a value, which may be a password."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @field_validator("*")
    @classmethod
    def _beside_the_file(cls, value: object, info: ValidationInfo) -> object:
        """The context is the settings file's folder. A service's working folder can be any."""
        if isinstance(value, Path) and info.context:
            return Path(info.context, value.expanduser())
        return value


class HostPort(NamedTuple):
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]


def _split(address: object) -> object:
    if not isinstance(address, int | str):
        return address
    host, _, port = str(address).rpartition(":")
    return host.strip("[]") or "127.0.0.1", port


Address = Annotated[HostPort, BeforeValidator(_split)]
"""Written as "host:port". A port alone means loopback."""

Seconds = Annotated[float, Field(gt=0, le=2_000_000)]
"""A wait. A socket's cannot be endless, or much longer than this."""
