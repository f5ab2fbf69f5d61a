import pytest

from support.servers.processes import maldiwatch


@pytest.fixture
def references(tmp_path):
    def run(*arguments, status=0):
        return maldiwatch("references", *arguments, "--home", tmp_path / "home", status=status)

    return run


def test_build_refresh_list_and_show(references, unpacked, tmp_path):
    folder, plot = unpacked("maldiquant-species"), tmp_path / "alignment.png"
    (first,) = references("build", folder / "species1", "--json", "--plot", plot).rows
    assert (first["spectra"], first["kinds"], first["previous"]) == (24, 1, None)
    assert plot.read_bytes().startswith(b"\x89PNG")

    (second,) = references("build", unpacked("klebsiella-plate"), "--json").rows
    assert second["kinds"] > 1
    assert second["usual"][0] == first["usual"][0]

    listed = [(row["id"], row["current"]) for row in references("list", "--json").rows]
    assert listed == [(first["id"], False), (second["id"], True)]
    assert references("show", "--json").rows == [second]
    assert first["usual"][0]["strongest"] in references("show", first["id"]).stdout


def test_what_cannot_be_a_reference(references, data):
    one, other = (data / "formats" / f"fid-{c}" for c in ("big-endian", "biotyper-uuid-run"))
    assert "at least 3" in references("build", one, status=1).stderr
    assert "one instrument's" in references("build", one, other, status=2).stderr
    assert "has no reference" in references("show", status=2).stderr


def test_an_instrument_is_named_only_where_there_are_several(references, unpacked):
    folder = unpacked("maldiquant-species") / "species1"
    north = references("build", folder, "--site", "north", "--instrument", "a", "--json").rows
    assert references("show", "--json").rows == north
    references("build", folder, "--site", "south", "--instrument", "a")
    assert "north.a, south.a" in references("build", status=2).stderr
    assert references("show", "--site", "north", "--json").rows == north
