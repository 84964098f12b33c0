"""Do our SMOGN and the smogn package give the same distributions?

python -m benchmarks.compare_smogn [TABLE.csv TARGET]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from benchmarks.harness import Peer, run_peer
from tailwatch.balancing import simulate
from tailwatch.imbalanced import SMOGN

PACKAGE = Peer("smogn 0.1.2", script="smogn_samples.py")


def distance(first: pd.Series, second: pd.Series) -> float:
    """The largest gap between cumulative shares or, for categories, between shares."""
    if first.dtype.kind in "iuf":
        return ks_2samp(first, second, method="asymp").statistic
    shares = [column.value_counts(normalize=True) for column in (first, second)]
    return shares[0].sub(shares[1], fill_value=0).abs().max()


def resamplings(table: pd.DataFrame) -> tuple[list[pd.DataFrame], np.ndarray]:
    """The package's resamplings, and the relevance that it gives each row."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "table.csv", index=False)
        run_peer(PACKAGE, folder)
        samples = [pd.read_csv(file) for file in sorted(folder.glob("resampled_*.csv"))]
        return samples, pd.read_csv(folder / "relevance.csv")["relevance"].to_numpy()


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False))
@click.argument("target", default=simulate.TARGET)
def main(file: str | None, target: str) -> None:
    """Compare on FILE, or on simulated repairs."""
    table = pd.read_csv(file) if file else simulate.repairs(600, seed=0).drop(columns="Job")
    table = table.dropna().reset_index(drop=True)
    y = table.pop(target).astype(float)
    theirs, relevance = resamplings(table.assign(y=y))
    ours = []
    for seed in range(len(theirs)):
        smogn = SMOGN(k_neighbors=8, perturbation=0.05, threshold=0.8, random_state=seed)
        features, labels = smogn.fit_resample(table, y)
        ours.append(features.assign(y=labels))

    print(f"Largest difference in relevance: {np.abs(smogn.relevance_(y) - relevance).max():.3f}")
    for label, samples in (("Ours", ours), ("Package", theirs)):
        targets = pd.concat(samples)["y"]
        print(
            f"{label}: {len(targets) / len(samples):.0f} rows,"
            f" {(smogn.relevance_(targets) >= smogn.threshold).mean():.1%} rare,"
            f" {(~targets.between(y.min(), y.max())).mean():.2%} outside the target's range"
        )
    # The package keeps fewer common rows than their share, so each side is compared apart.
    for side, wanted in (("Rare", True), ("Common", False)):
        mine, some, others, original = (
            rows[(smogn.relevance_(rows["y"]) >= smogn.threshold) == wanted]
            for rows in map(pd.concat, (ours[::2], theirs[::2], theirs[1::2], [table.assign(y=y)]))
        )
        pairs = {
            "ours to package": (mine, others),
            "package to itself": (some, others),
            "ours to original": (mine, original),
            "package to original": (others, original),
        }
        gaps = {label: {c: distance(a[c], b[c]) for c in a} for label, (a, b) in pairs.items()}
        print(f"\n{side} rows\n{pd.DataFrame(gaps).round(3).to_string()}")


if __name__ == "__main__":
    main()
