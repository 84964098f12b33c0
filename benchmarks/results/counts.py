"""The counts manual's tables: the report's own audit, and any labels that lie beside a log."""

import pandas as pd

from tailwatch import Counts
from tailwatch.anomalies.evaluate import RULES
from tailwatch.common import fmt
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking

NAMES = {
    "recommended": "Recommended",
    "reference": "Reference",
    "ears_c2": "EARS C2",
    "naive": "Naive rule",
}


def tables(params):
    studies = {name: Counts(each).fit() for name, each in params.items()}
    yield audits(studies)
    rows = [
        {"Data": name, **on_labels(study, file)}
        for name, study in studies.items()
        if study.params.data
        for file in study.params.data.counts[0].parent.glob(f"{name}_labels.csv")
    ]
    if rows:
        yield pd.DataFrame(rows)


def audits(studies):
    rows = []
    for name, study in studies.items():
        evidence = study.evaluate()
        found = {NAMES[method]: str(count) for method, count in evidence.grades.caught.items()}
        plants = len(evidence.grades.plants)
        rows.append({"Data": name, "Measure": f"Found, of {plants} plants", **found})
        rows.append({"Data": name, "Measure": "Average precision", **written(evidence.scores)})
    return pd.DataFrame(rows)


def on_labels(study, file):
    """The file has a date, a unit, and `anomaly` or `unclear`, which is not graded.

    The labels hold no falls, so only rises are graded.
    """
    labels = pd.read_csv(file, header=0, names=["date", "unit", "label"], parse_dates=["date"])
    days = study.dataset_.frame.join(study.scores_["risk"])
    rows = days[["date", "unit"]].assign(
        recommended=days["risk"],
        **{name: rule(study.layout_, days) for name, rule in RULES.items()},
    )
    rows = rows[rises(study)].astype({"unit": str}).merge(labels, how="left")
    rows = rows[(rows["date"] > study.train_until_) & (rows["label"] != "unclear")]
    methods, anomaly = ["recommended", *RULES], rows["label"] == "anomaly"
    rankings = [Ranking(rows[method].fillna(-1), anomaly) for method in methods]
    paired = Comparison(
        lambda weights: [[ranking.areas(weights)[1] for ranking in rankings]],
        rows["unit"],
        ["precision"],
        methods,
        seed=0,
    )
    return {"Labelled days": fmt.count(anomaly.sum()), **written(paired.table("naive"))}


def rises(study):
    """Days with a count above its median of the previous 14, and none under a quarter of it."""
    days = study.dataset_.frame.join(study.scores_["risk"])
    counts = days[study.layout_.measures]
    usual = counts.groupby(days["unit"]).transform(lambda c: c.shift().rolling(14, 1).median())
    return (counts > usual).any(axis=1) & ~(counts < usual / 4).any(axis=1)


def written(scores):
    return {NAMES[s.method]: fmt.interval(s.value, s.low, s.high) for s in scores.itertuples()}
