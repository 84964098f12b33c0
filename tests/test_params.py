from datetime import date

import pytest

from tailwatch.common.params import DataSection, Day, Files, Month, Names, Section, StudyParams
from tailwatch.errors import InputError


class Data(DataSection):
    log: Files


class Fold(Section):
    test_from: Month
    rate: float = 0.1


class Params(StudyParams):
    study: str = "toy"
    title: str = "Toy"
    data: Data | None = None
    folds: tuple[Fold, ...] = ()
    fold: Fold = Fold(test_from="2020-01")
    running: Names = ()
    until: Day | None = None


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "p.yaml").write_text(text, encoding="utf-8-sig")
        return Params.read(tmp_path / "p.yaml")

    return read


def test_the_schema_and_not_yaml_decides_types(read):
    params = read(
        "title: 2024\nseed: 010\nrunning: NO\nuntil: 2018-12-01\nworkers:\n"
        "folds: [{test_from: 2018-12, rate: 1e-3}, {test_from: 2018-12-01}]"
    )
    assert (params.title, params.seed, params.running) == ("2024", 10, ("NO",))
    assert (params.until, params.workers) == (date(2018, 12, 1), None)
    assert params.folds == (Fold(test_from="2018-12", rate=0.001), Fold(test_from="2018-12"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 1", "unknown parameter 'sede'. Did you mean 'seed'"),
        ("folds: [{test_form: 2020-01}]", r"'folds\.0\.test_form'. Did you mean 'test_from'"),
        ("seed: many", "'seed': .*integer.*not 'many'"),
        ("fold: {test_from: March}", r"'fold\.test_from': .*YYYY-MM"),
        ("until: 31/10/2025", "'until': .*YYYY-MM-DD"),
        ("seed: 1\nseed: 2", "line 2: .*duplicate"),
        ("data: {log: nowhere.csv}", r"'data\.log': no file matches 'nowhere\.csv'"),
        ("data:\n", "'data' is empty"),
        ("a: [", "not valid YAML"),
        ("", "key: value"),
    ],
)
def test_a_bad_parameter_is_named(read, text, message):
    with pytest.raises(InputError, match=f"p.yaml.*{message}"):
        read(text)


def test_paths_globs_and_lists_are_relative_to_the_file(read, tmp_path):
    for name in ("b.csv", "a.csv", "[x] it's.txt", "~$a.csv"):
        (tmp_path / name).touch()
    params = read("""data: {log: ["[x] it's.txt", "*.csv", a.csv]}""")
    assert params.data.files() == [tmp_path / n for n in ("[x] it's.txt", "a.csv", "b.csv")]
    assert str(tmp_path) not in params.model_dump_json()


def test_changed_validates_and_keeps_the_rest(read):
    params = read("seed: 7\nfold: {test_from: 2021-05}").changed(fold={"rate": 0.5})
    assert (params.seed, params.fold) == (7, Fold(test_from="2021-05", rate=0.5))
    with pytest.raises(InputError, match="Did you mean 'seed'"):
        params.changed(sede=1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("log.csv", "a: 1", "log.csv is a data file"),
        ("log.xlsx", "PK", "log.xlsx is a data file"),
        ("mine.ipynb", "{}", "mine.ipynb is a notebook"),
        ("log.txt", "id,cost\n1,2", "not a parameter file"),
        ("port.yaml", "study: cargo\nmodel: {trees: 9}", "a parameter file of the cargo study"),
    ],
)
def test_a_file_of_another_kind_is_named_as_that(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        Params.read(tmp_path / name)
