import pytest

from gpumatrix.judge.cleaning import ERROR_LIMIT, Cleaner

SECRET = "s3cr3t/0123456789+abcdefghij"
clean = Cleaner(
    {"/srv/ada": "~", "/srv/ada/project": "."}, {"ada": "<user>", "box-7": "<host>"}, ("456789+abc", SECRET)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"bad key {SECRET}", "bad key <secret>"),
        ("key=s3cr3t%2F0123456789%2Babcdefghij", "key=<secret>"),
        ("assert 's3cr3t/01234...89+abcdefghij' == ''", "assert '<secret>' == ''"),
        ("token hf_" + "a" * 34, "token <secret>"),
        ("{'Authorization': 'Bearer abc.def.ghi.jkl'}", "{'Authorization': 'Bearer <secret>'}"),
        ("for url: https://me:pw@index.example/simple/", "for url: <url>"),
        ("https://docs.corp.example/x s3://bucket/model git+https://github.com/org/private", "<url> <url> <url>"),
        ("https://huggingface.co/x?token=abc", "<url>"),
        ("Pool(host='index.example', port=443): no index.example", "Pool(host='<host>', port=443): no <host>"),
        ("/srv/ada/project/a.py /srv/ada/b.py /srv/adam/c.py", "./a.py ~/b.py /srv/adam/c.py"),
        ("/home/colleague/weights.pt", "~/weights.pt"),
        ("(/srv/ada/.venv/lib/python3.11/site-packages/lib/x.py)", "(lib/x.py)"),
        ("/tmp/pytest-of-ada on box-7, adapter", "/tmp/pytest-of-<user> on <host>, adapter"),
        ("\x1b[31mred\x1b[0m\x07\x9b at 0x7f3a12345678", "red at 0x…"),
    ],
)
def test_nothing_private_is_left(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "see https://github.com/pytorch/pytorch/issues/1 and https://docs.pytorch.org/docs",
        "nvidia-cublas-cu12 12.1.3.1 gave tensor([0.1, ..., 0.9]) for Query/Key/Value",
    ],
)
def test_what_is_of_use_is_left(text):
    assert clean(text) == text


def test_shortening_never_cuts_a_secret_in_two():
    shown = clean.error(f"{SECRET} " * 1000)
    assert len(shown) < ERROR_LIMIT + 10
    assert "0123" not in shown
