import shutil

import pytest

from rigs.programs import O3, REPOSITORY, run


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    unit = tmp_path / "ozonide.service"
    unit.write_text((REPOSITORY / "conf/ozonide.service").read_text().replace("/usr/local/bin/o3", str(O3)))
    # A misspelt setting is only a warning, with status 0.
    assert "ozonide.service" not in run("systemd-analyze", "verify", unit).stderr
