import ast
import copy
import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from tailwatch.build import notebook
from tailwatch.build.job import Job
from tailwatch.common.registry import STUDIES


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_a_shipped_notebook_is_sealed(study):
    assert notebook.edits(notebook.read(study.notebook)) == set(), "run: make seal"


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_only_imports_run_ahead_of_a_shipped_notebook(study):
    statements = ast.parse(Job.read(study.example).imports).body
    assert statements
    assert all(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)


def test_nothing_runs_ahead_of_an_edited_notebook(toy):
    assert Job.read(toy.params).imports == ""


def test_running_a_notebook_on_other_data_is_not_an_edit_and_a_new_step_is():
    shipped = nbformat.read(STUDIES["cargo"].notebook, 4)
    used = copy.deepcopy(shipped)
    used.metadata.language_info = {"name": "python", "version": "3.13.1"}
    used.cells[2].update(outputs=[new_output("stream", text="rows")], execution_count=1)
    used.cells[2].metadata.update(trusted=True, collapsed=False)
    notebook.strip(used)
    assert used == shipped

    used.cells[1].source = 'parameter_file = "mine.yaml"'
    used.cells.append(new_code_cell())
    assert notebook.edits(used) == set()
    used.cells.append(new_markdown_cell("A remark."))
    assert notebook.edits(used) == {"markdown"}
    used.cells[1].source += "; import experiment"
    assert notebook.edits(used) == {"markdown", "code"}


def test_quick_skips_the_evidence_and_quotes_the_last_full_run(toy):
    file = toy.params.with_suffix(".ipynb")
    document = nbformat.read(file, 4)
    trusting = "summary['trust'] = ['Right 7 times in 9.']\n"
    writing = "_ = (results / 'metrics.json').write_text(json.dumps(summary))"
    document.cells += [
        new_markdown_cell("## Backtest", metadata={"tags": ["evidence"]}),
        new_code_cell(f"(results / 'backtest.csv').touch()\n{trusting}{writing}"),
    ]
    nbformat.write(document, file)

    def run(*options):
        result = toy.run(*options)
        assert "has been edited" in result.stderr
        summary = json.loads(toy.files()["metrics.json"])
        trust = summary["evidence"] and summary["evidence"]["trust"]
        return "built" in result.stdout, "backtest.csv" in toy.files(), trust

    assert run("--quick") == (True, False, None)
    assert run("--quick") == (False, False, None)
    assert run() == (True, True, ["Right 7 times in 9."])
    assert run("--quick") == (False, True, ["Right 7 times in 9."])
    toy.data.write_text("second")
    assert run("--quick") == (True, False, ["Right 7 times in 9."])
    assert b"Right 7 times in 9." in toy.files()["report.html"]
