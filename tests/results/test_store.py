import json
import resource
import signal
from pathlib import Path

import pytest

from gpumatrix.model.errors import UsageError
from gpumatrix.results.store import Store, encode, read_cells
from support.cells import cell

SAMPLE = Path(__file__).with_name("format-1.jsonl")


def read(folder, content):
    (folder / "a.jsonl").write_bytes(content)
    return list(read_cells([folder]))


def test_two_runs_share_a_folder(tmp_path):
    cells = [cell(error="é\n\u2028"), cell(minute=1)]
    for one in cells:
        Store(tmp_path).append(one)
    assert sorted(read_cells([tmp_path]), key=lambda one: one.time) == cells


def test_a_last_line_torn_at_any_byte_loses_nothing_else(tmp_path):
    last = encode(cell("failed", error="é"))
    for end in range(len(last) - 1):
        assert read(tmp_path, encode(cell()) + last[:end]) == [cell()]


def test_a_write_that_fails_halfway_spoils_no_later_one(tmp_path):
    store = Store(tmp_path)
    store.append(cell())
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(encode(cell())) + 50, limits[1]))
    try:
        with pytest.raises(OSError):
            store.append(cell(minute=1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    store.append(cell(minute=2))
    assert sorted(one.time.minute for one in read_cells([tmp_path])) == [0, 2]


def test_a_file_that_an_editor_saved_is_read(tmp_path):
    line = encode(cell()).strip()
    assert read(tmp_path, b"\xef\xbb\xbf" + line + b"\r\n\r\n" + line) == [cell(), cell()]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b"<<<<<<< HEAD\n", "not a gpumatrix record"),
        (encode(cell()).replace(b'"pass"', b'"fine"').strip(), "not a gpumatrix record"),
        (encode(cell()).replace(b'00Z"', b'00"'), "`time` needs a time zone"),
        (encode(cell(format=2)), "results format 2 is newer"),
        (b'{"format": 2, "of": "another shape"}', "results format 2 is newer"),
    ],
)
def test_what_cannot_be_read_is_refused_by_file_and_line(tmp_path, line, said):
    with pytest.raises(UsageError, match=f"a.jsonl, line 2: {said}"):
        read(tmp_path, encode(cell()) + line)


def test_format_1_is_read_whole():
    """The sample is never edited: it stands for the results that users already have."""
    written = [json.loads(line) for line in SAMPLE.read_text("utf-8").splitlines()]
    assert len({record["verdict"] for record in written}) == 10
    assert [json.loads(encode(one)) for one in read_cells([SAMPLE])] == written
