"""What a sample id means at a site: an isolate of a specimen, a control, or nothing usable."""

from dataclasses import replace
from typing import NamedTuple

from maldiwatch.files.sample_ids import UUID, name_or_none
from maldiwatch.laboratory.samples import Name, fold, split_sample_id
from maldiwatch.results import Result
from maldiwatch.store.spectra.records import Role
from maldiwatch_hub.settings import SiteSettings


class Identity(NamedTuple):
    role: Role
    sample_id: str | None
    name: Name | None = None
    hold: str | None = None
    """Why a sample has no name."""


def identify(site: SiteSettings, result: Result, assigned_id: str | None = None) -> Identity:
    """Whose spot this is, by the word of a person if there is one, else by that of its files."""
    sample_id = assigned_id or result.sample_id
    role = role_of(site, sample_id, result.sample_type)
    if role != Role.SAMPLE:
        return Identity(role, sample_id)
    # Biotyper names a spot by its position when nobody has typed an id.
    if not sample_id or (not assigned_id and fold(sample_id) == fold(result.spot or "")):
        return Identity(role, sample_id, hold="no_sample_id")
    name = split_sample_id(site, sample_id)
    return Identity(role, sample_id, name, None if name else "unknown_sample_id")


def named_by_path(site: SiteSettings, result: Result) -> Result:
    """The result, with the sample id that the site's pattern finds in its path.

    That overrules the id in the files, which may be a whole plate's name, except a control's.
    """
    match = site.path_pattern and site.path_pattern.search(result.path)
    found = name_or_none(match["sample"]) if match else None
    if not found or UUID.search(found) or role_of(site, result.sample_id, None) != Role.SAMPLE:
        return result
    return replace(result, sample_id=found)


def role_of(site: SiteSettings, sample_id: str | None, sample_type: str | None) -> Role:
    names = [name for name in (sample_id, sample_type) if name]
    if any(site.blank_pattern.search(name) for name in names):
        return Role.BLANK
    if any(site.control_pattern.search(name) for name in names):
        return Role.CONTROL
    return Role.SAMPLE
