"""The seed alone fixes the examples."""

CHECKS = """
    @given(n=st.integers(), x=st.floats(), words=st.sets(st.text()))
    @examples(smoke=60, standard=60, full=60)
    def test_draws(n, x, words): pass
"""
# Hypothesis harvests constants from the local modules that are imported.
NEIGHBOUR = """
    sys.path.insert(0, str(Path(__file__).parent))
    import constants

    @given(n=st.integers())
    def test_neighbour(n): pass
"""


def test_examples_depend_on_the_seed_and_nothing_else(shell):
    (shell.folder / "constants.py").write_text(f"VALUES = {list(range(1000, 90000, 313))}")
    shell(*shell.own_checks(CHECKS, out="plain"))
    shell(*shell.own_checks(NEIGHBOUR + CHECKS, out="beside"), CI="true", PYTHONHASHSEED="5")
    shell(*shell.own_checks(CHECKS, out="reseeded"), "--seed", 1)

    plain, beside, reseeded = (
        shell.results(out)["draws"].examples for out in ("plain", "beside", "reseeded")
    )
    assert (plain.count, len(plain.trail)) == (60, 6)
    assert plain == beside
    assert plain.digest != reseeded.digest
