import pytest

from pinnc.errors import FileError
from pinnc.files.atomic import atomic_write, check_writable


def test_a_new_file_has_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_write(tmp_path / "out") as stream:
        stream.write(b"new")
    assert (tmp_path / "out").read_bytes() == b"new"
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_replacing_keeps_links_and_permissions(tmp_path):
    (tmp_path / "out").touch(0o600)
    (tmp_path / "link").symlink_to("out")
    with atomic_write(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (tmp_path / "out").read_bytes() == b"new"
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError("full"), FileError)])
def test_a_failure_leaves_the_old_file_alone(tmp_path, fault, raised):
    (tmp_path / "out").write_bytes(b"old")
    with pytest.raises(raised), atomic_write(tmp_path / "out") as stream:
        stream.write(b"half")
        raise fault
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_check_writable_leaves_nothing(tmp_path):
    check_writable(tmp_path / "out")
    for path in (tmp_path, tmp_path / "absent" / "out", f"{tmp_path}/absent/", tmp_path / ("x" * 300)):
        with pytest.raises(FileError, match="cannot write"):
            check_writable(path)
    assert not list(tmp_path.iterdir())
