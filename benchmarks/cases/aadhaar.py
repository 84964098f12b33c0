"""The Aadhaar study: the recommended method beside a plain reference, and the study at scale."""

from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.harness import Case, Peer


def prepare(folder: Path, size: int) -> None:
    from tailwatch.aadhaar import simulate
    from tailwatch.aadhaar.params import Params

    # Days without updates have no row, so a little more is simulated than is wanted.
    simulate.write(folder, Params().changed(simulation={"size": round(size * 1.017)}))
    inputs = [f"  {name}: {name}.csv\n" for name in ("biometric", "demographic", "coordinates")]
    (folder / "params.yaml").write_text("".join(["study: aadhaar\ndata:\n", *inputs]))


def recommended(folder: Path) -> float:
    """From the cleaned table to risk and levels, TensorFlow's import included."""
    from tailwatch import parallel
    from tailwatch.aadhaar import load
    from tailwatch.aadhaar.evaluate import fusion
    from tailwatch.aadhaar.models import detector
    from tailwatch.aadhaar.params import Params
    from tailwatch.aadhaar.training import training_end

    parallel.configure()
    params = Params.read(folder / "params.yaml")
    days = load.load(params).frame
    start = perf_counter()
    training = days[days["date"] <= training_end(days, params.train_until)]
    fitted = detector.fit(detector.recommended(params.model), training, params.seed)
    fusion.fuse(days, detector.score(fitted, days), params.weights, params.alerts)
    return perf_counter() - start


def whole_study(folder: Path) -> float:
    """Reading, both methods, alerts, swings and the audit."""
    from tailwatch import parallel
    from tailwatch.aadhaar import load
    from tailwatch.aadhaar.evaluate import alerts, audit, districts, grading
    from tailwatch.aadhaar.models import detector
    from tailwatch.aadhaar.params import Params
    from tailwatch.aadhaar.training import training_end

    parallel.configure()
    params = Params.read(folder / "params.yaml")
    start = perf_counter()
    days = load.load(params).frame
    train_until = training_end(days, params.train_until)
    training = days[days["date"] <= train_until]
    methods = [
        detector.fit(method(params.model), training, params.seed)
        for method in (detector.recommended, detector.reference)
    ]
    scores = alerts.scored(days, *(detector.score(method, days) for method in methods), params)
    alerts.episodes(scores, params.alerts)
    districts.swings(districts.volumes(scores), params.alerts)
    trials = audit.run(*methods, days, train_until, params.audit, params.seed)
    grading.engines(scores, grading.grade(trials, params), params.weights)
    return perf_counter() - start


CASES = [
    Case(
        "Aadhaar recommended, 800,000 pincode-days",
        partial(prepare, size=800_000),
        recommended,
        peers=(Peer("plain pandas and Keras reference", "plain_aadhaar.py", target=6),),
        limit_seconds=30,
    ),
    *(
        Case(
            f"Aadhaar study, {size:,} pincode-days",
            partial(prepare, size=size),
            whole_study,
            scale=True,
        )
        for size in (800_000, 2_000_000, 8_000_000)
    ),
]
