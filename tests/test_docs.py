"""The manual agrees with the product."""

import re
import shutil
import tomllib
import typing

import pytest
from pydantic import BaseModel

from maldiwatch_cli.installation import Settings, load_settings
from maldiwatch_cli.main import COMMANDS
from support.samples.data import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return page.read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def keys_of(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        for key, field in kind.model_fields.items():
            yield from list(keys_of(field.annotation)) or [key]
    for argument in typing.get_args(kind):
        yield from keys_of(argument)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert set(re.findall(r"(?:^|`)maldiwatch ([a-z]+)[ `]", _code(page), re.M)) <= set(COMMANDS)
    for module in re.findall(r"-m (benchmarks[\w.]*)", text(page)):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module


def _code(page):
    return "\n".join(re.findall(r"```.*?```|`[^`]*`", text(page), re.DOTALL))


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", text(ROOT / "README.md")))
    assert listed == {page.name for page in PAGES[1:]}


def test_every_setting_is_described():
    described = text(ROOT / "docs/settings.md") + text(ROOT / "docs/retraining.md")
    assert [key for key in keys_of(Settings) if not re.search(rf"`\[?{key}]?`", described)] == []


def test_the_examples_of_settings_load(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", "".join(map(text, PAGES)), re.DOTALL)
    settings = [
        each for each in examples if tomllib.loads(each).keys() <= Settings.model_fields.keys()
    ]
    assert len(settings) > 3
    for example in settings:
        (tmp_path / "maldiwatch.toml").write_text(example)
        load_settings(None, tmp_path)


def test_a_relative_path_starts_from_the_settings_file(tmp_path):
    (tmp_path / "maldiwatch.toml").write_text("[sites.local]\nlis.folder = 'out'")
    assert load_settings(None, tmp_path).sites["local"].lis.folder == tmp_path / "out"


def test_the_python_examples_run(unpacked, species_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for spot in unpacked("maldiquant-species").glob("species[12]/*"):
        shutil.copytree(spot / "1", tmp_path / "spectra" / spot.parent.name / spot.name / "1")
    shutil.copy(species_model, "species.onnx")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", text(ROOT / "docs/python.md"), re.DOTALL):
        exec(example, names)
    assert names["warp"].matched
    assert names["figures"]["test"]["accuracy"] > 0.9
    assert names["prediction"].status == "not_applicable"
    assert len(names["ranking"].similarity) == len(names["spectra"]) == 16
