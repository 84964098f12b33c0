"""What the projects' forecasts add up to, in all and by group."""

import pandas as pd

from tailwatch.overruns.models import recommended


def by_group(projects: pd.DataFrame) -> pd.DataFrame:
    """The whole portfolio, then each agency and each sector, with most at stake first."""
    groups = {"portfolio": pd.Series("All", projects.index)}
    groups |= {
        name: projects[name].astype("str").fillna("Not given")
        for name in ("agency", "sector")
        if projects[name].notna().any()
    }
    parts = {
        name: recommended.totals(projects, by)
        .assign(expected_loss=projects["expected_loss"].groupby(by).sum(min_count=1))
        .sort_values(["expected_loss", "size"], ascending=False)
        for name, by in groups.items()
    }
    return pd.concat(parts, names=["by", "group"]).reset_index()
