"""What the page shows. Each view is both an API route and the data of a template."""

from pydantic import BaseModel, ConfigDict


class Shown(BaseModel):
    """It can be filled from a row, and its fields' docstrings go into the OpenAPI description."""

    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


def sentence(reason: str) -> str:
    return f"{capitalised(reason).rstrip('.')}."


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the rest alone, as "ST131" needs."""
    return text[:1].upper() + text[1:]
