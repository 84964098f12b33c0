import pandas as pd

from tailwatch.report import Glossary, glossary, say


def test_entries_give_labels_formats_and_ranges(monkeypatch):
    section = {
        "cost": "Cost[ ({unit})] | compact",
        "cost-means": "the budget[, in {unit}]",
        "past/miss": "Miss | number.1 | least most",
        "delay": "Delay | # month",
    }
    monkeypatch.setitem(glossary.SECTIONS, "toy", section)
    rows = pd.DataFrame([{"cost": 2e6, "cost_low": 1, "cost_high": 3, "agency": ""}])
    rows = rows.assign(miss=1.26, least=0, most=2, delay=1)
    fields = Glossary("toy", unit="MW").fields(rows, "cost past/miss agency", detail="delay")
    assert [(f.label, f.write(rows[n][0]), f.span, f.detail) for n, f in fields.items()] == [
        ("Cost (MW)", "2 million", ("cost_low", "cost_high"), False),
        ("Miss", "1.3", ("least", "most"), False),
        ("Delay", "1 month", None, True),
    ]
    assert [field.meaning for field in fields.values()] == ["the budget, in MW", "", ""]
    assert Glossary("toy").fields(rows, "cost_low")["cost_low"].label == "Cost low"
    assert Glossary("toy", unit=None).fields(rows, "cost")["cost"].label == "Cost"


def test_a_users_text_is_never_read_as_a_template():
    assert say("{name} is late.", name="[{0}] #1|2") == "[{0}] #1|2 is late."
