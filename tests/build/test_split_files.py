"""The files of a split report's parts come and go with their values."""

from click.testing import CliRunner

from tailwatch.cli import main

SPLIT = """
summary |= dict(repairs=["Secret was set aside."], parameters=dict(seed=1, mine="Secret"))
(results / "metrics.json").write_text(json.dumps(summary))
for name in pathlib.Path("data.csv").read_text().split():
    (results / "by").mkdir(exist_ok=True)
    (results / "by" / f"{name}.xlsx").write_text(name)
    part = dict(title=f"<{name}>", sections={"The list": f"<p>Rows of {name}</p>"})
    (results / "by" / f"{name}.json").write_text(json.dumps(part))
"""


def split(toy, values):
    toy.data.write_text(values)
    toy.write_notebook(SPLIT)
    assert toy.run().exit_code == 0
    return {file.name for file in toy.folder.glob("by/*")}


def test_a_part_holds_nothing_of_the_whole_and_goes_when_its_value_does(toy):
    assert split(toy, "a b") == {"a.html", "a.xlsx", "b.html", "b.xlsx"}
    page = (toy.folder / "by/a.html").read_text(encoding="utf-8")
    assert "<h1>&lt;a&gt;</h1>" in page
    assert "Rows of a" in page
    assert not any(text in page for text in ("Secret", "Rows of b", "data.csv", "Found it"))
    assert split(toy, "b c") == {"b.html", "b.xlsx", "c.html", "c.xlsx"}
    assert split(toy, "") == set()
    assert not (toy.folder / "by").exists()


def test_what_the_user_put_among_the_parts_is_kept(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    split(toy, "a b")
    (toy.folder / "by/a.xlsx").write_text("with my notes")
    (toy.folder / "by/recipients.txt").write_text("mine")
    assert split(toy, "b") == {"a.edited-1.xlsx", "recipients.txt", "b.html", "b.xlsx"}
    CliRunner().invoke(main, ["clean", "--out", str(toy.out)], catch_exceptions=False)
    assert {f.name for f in toy.folder.glob("by/*")} == {"a.edited-1.xlsx", "recipients.txt"}
