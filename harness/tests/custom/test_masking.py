import pytest

from gpuconform import masking
from gpuconform.masking import masked, secrets_in

TOKEN = "glpat-7Hq2xV9mKc4ZtB1w"


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(masking, "_pieces", {})
    monkeypatch.setattr(masking, "_unknown", {})
    monkeypatch.setattr(masking, "_seen", set())


@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "NGC_API_KEY", "npm_authToken"]
)
def test_a_secret_is_masked_whole_and_in_pieces(monkeypatch, name):
    monkeypatch.setenv(name, TOKEN)
    cut = f"'{TOKEN[:12]}...{TOKEN[-9:]}'"
    assert masked({"log": [f"-DKEY={TOKEN} x", cut, 7]}) == {
        "log": ["-DKEY=*** x", "'***...***'", 7]
    }


def test_settings_and_paths_are_no_secrets(tmp_path):
    variables = {
        "TOKENIZERS_PARALLELISM": "sometimes",
        "MAX_TOKENS": "4096",
        "USE_AUTH": "true",
        "SSH_AUTH_SOCK": str(tmp_path),
        "GIT_AUTHOR_NAME": "A. Writer",
        "PATH": "/usr/local/bin",
        "PWD": "/gone",
    }
    assert secrets_in(variables) == []


def test_the_password_of_any_url_is_a_secret():
    assert secrets_in({"PIP_INDEX_URL": "https://ci:hunter2@index.invalid/simple"}) == ["hunter2"]


def test_a_secret_stays_masked_once_its_variable_is_gone():
    masking.remember({"DB_PASS": "hunter2"})
    assert masked("hunter2 hunter") == "*** hunter"


def test_a_setting_that_is_one_of_our_words_is_left_but_no_other(monkeypatch):
    monkeypatch.setenv("NETWORK_MODE", "isolated")
    monkeypatch.setenv("DB_LOGIN", "swordfish")
    assert masked("an isolated process said swordfish") == "an isolated process said ***"


def test_a_named_secret_is_masked_even_if_it_is_one_of_our_words(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "isolated")
    assert masked("an isolated process") == "an *** process"


def test_an_address_is_no_path_although_a_part_of_it_exists():
    address = "redis://:@cache.invalid/0?key=7Hq2xV9m"
    assert secrets_in({"CACHE_DSN": address}) == [address]
