import nbformat
from jupyter_server.services.contents.filemanager import FileContentsManager
from traitlets.config import PyFileConfigLoader

from tailwatch.common.registry import CHECKOUT


def test_lab_is_local_and_saves_only_the_tracked_notebooks_without_outputs(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    config = PyFileConfigLoader("lab_config.py", str(CHECKOUT / "notebooks")).load_config()
    assert config.ServerApp.ip == "127.0.0.1"
    (tmp_path / "notebooks").mkdir()
    contents = FileContentsManager(root_dir=str(tmp_path), config=config)
    for name, kept in (("notebooks/cargo.ipynb", False), ("notebooks/mine.ipynb", True)):
        output = nbformat.v4.new_output("stream", text="private")
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])
        contents.save({"type": "notebook", "content": notebook}, name)
        assert ("private" in (tmp_path / name).read_text()) == kept
