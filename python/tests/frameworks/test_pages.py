import doctest
import json
import os

from IPython.core.interactiveshell import InteractiveShell

os.environ["KERAS_BACKEND"] = "torch"


def test_the_manual_is_true(root):
    page = (root / "docs/reference/python.md").read_text().replace("```", "")
    test = doctest.DocTestParser().get_doctest(page, {}, "python.md", "python.md", 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert (failed, tried > 20) == (0, True)


def test_the_notebook_runs_and_shows_its_explanation(root, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance()
    shown = []
    for cell in json.loads((root / "python/choosing.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            done = shell.run_cell("".join(cell["source"]))
            done.raise_error()
            shown.append(shell.display_formatter.format(done.result)[0].get("text/html", ""))
    assert any("<pre>" in html and "<table" in html and "<svg" in html for html in shown)
    assert shell.user_ns["best"].status[0] == "holds"
