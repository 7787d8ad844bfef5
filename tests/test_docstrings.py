"""The examples in the public interface's docstrings."""

import doctest

import equiprog
from equiprog.pipeline import progress


def test_every_public_name_has_an_example_that_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # In the order of `__all__`, in which `load_model` goes on from `export`.
    runner, names = doctest.DocTestRunner(), {}
    for name in equiprog.__all__:
        test = doctest.DocTestParser().get_doctest(getattr(equiprog, name).__doc__, names, name, None, None)
        failed, attempted = runner.run(test, clear_globs=False)
        assert (name, failed, attempted > 0) == (name, 0, True)
        names = test.globs


def test_the_example_of_a_duration_holds():
    assert doctest.testmod(progress) == (0, 1)
