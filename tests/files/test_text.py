import pytest

import pinnc

PROBLEM = "# Abkühlung, 20 °C\ndomain t in [0, 2]\nlet µ = 0.5\nu' = –µ·u + t²\nu(0) = 1\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_problem_as_windows_editors_save_it(tmp_path, encoding):
    (tmp_path / "p.pde").write_bytes(PROBLEM.replace("\n", "\r\n").encode(encoding))
    assert pinnc.read(tmp_path / "p.pde") == pinnc.parse("domain t in [0, 2]; u' = -u/2 + t^2; u(0) = 1")
