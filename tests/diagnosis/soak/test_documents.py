import json
import math
import os
import stat

import pytest

from leakfree_envs.diagnosis.reports.documents import (
    DocumentError,
    check_writable,
    write_document,
    write_text,
)


def test_a_document_is_strict_json_whatever_it_holds(tmp_path):
    file = tmp_path / "out.json"
    write_document(file, {"a": [1, math.inf], "b": {"c": ["\ud800é", {}], "d": []}})
    assert json.loads(file.read_text()) == {"a": [1, None], "b": {"c": ["\ud800é", {}], "d": []}}
    assert list(tmp_path.iterdir()) == [file]


def test_checking_leaves_an_old_file_alone(tmp_path):
    file = tmp_path / "out.json"
    file.write_text("old")
    check_writable(file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(DocumentError, match="Not a directory"):
        check_writable(file / "below.json")


def test_a_link_is_written_through(tmp_path):
    link, real = tmp_path / "link", tmp_path / "real"
    link.symlink_to(real)
    write_text(link, "new")
    assert link.is_symlink()
    assert real.read_text() == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "new")
    assert os.read(reader, 10) == b"new"
    assert stat.S_ISFIFO(pipe.stat().st_mode)
    os.close(reader)
