"""JupyterLab's settings under `make lab`."""

from pathlib import Path

from traitlets.config import Config

from tailwatch.build import notebook
from tailwatch.common.registry import STUDIES

c: Config = get_config()  # noqa: F821  (Jupyter provides it)


def save_without_outputs(model: dict, path: str, **_: object) -> None:
    """The studies' notebooks are in git, where the analyst's data must not follow them."""
    tracked = {Path("notebooks", study.notebook.name) for study in STUDIES.values()}
    if model["type"] == "notebook" and Path(path) in tracked:
        notebook.strip(model["content"])


c.ContentsManager.pre_save_hook = save_without_outputs
c.ServerApp.ip = "127.0.0.1"
c.LabApp.default_url = "/lab/tree/notebooks"

# JupyterLab would otherwise ask the internet for news, updates and extensions.
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
