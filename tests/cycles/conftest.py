import pandas as pd
import pytest

from tailwatch.common.params import DataSection, Files, StudyParams
from tailwatch.cycles import Cycle


class Data(DataSection):
    reviews: Files | None = None


class Params(StudyParams):
    study: str = "toy"
    title: str = "Toy"
    data: Data | None = Data()
    as_of: str | None = None


class Desk:
    """Somebody who runs a report now and then, and keeps a table of reviews."""

    def __init__(self, folder):
        self.issued, self._reviews, self.data = folder / "issued", folder / "reviews.csv", {}

    def review(self, *lines):
        self._reviews.write_text("\n".join([*lines, ""]), encoding="utf-8")
        self.data["reviews"] = self._reviews

    def open(self, date, known=None, **settings):
        known = pd.DataFrame({"unit": [*"abcd", "007"]}) if known is None else known
        date = pd.Period(date) if len(date) == 7 else pd.Timestamp(date)
        return Cycle(Params(**{"data": self.data} | settings), date, known, self.issued)

    def run(self, date, losses, places=2, **settings):
        self.cycle = self.open(date, **settings)
        rows = pd.DataFrame({"unit": pd.Categorical(list(losses)), "loss": list(losses.values())})
        rows = self.cycle.mark(rows, "unit", stake="loss", places=places)
        self.cycle.issue(rows[["unit", "loss", "headline"]], self.issued)
        return rows.set_index("unit")

    def files(self):
        return {file.name: file.read_bytes() for file in self.issued.glob("*")}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
