import doctest


def test_the_manual_is_true(root):
    """All but the part on frameworks, which `frameworks/test_pages.py` runs."""
    page = (root / "docs/reference/python.md").read_text().split("\n## PyTorch and Keras")[0].replace("```", "")
    test = doctest.DocTestParser().get_doctest(page, {}, "python.md", "python.md", 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert (failed, tried > 10) == (0, True)
