import platform

import pytest

from nsbench.benchmark.training.environment import processor

CORE = (
    "processor\t: 0\ncpu family\t: {}\nmodel\t\t: 1\nmodel name\t: AMD EPYC\npower management:\n\n"
)


@pytest.mark.parametrize("family", [23, 25])
def test_generations_that_share_a_name_are_told_apart(family, tmp_path):
    (tmp_path / "cpuinfo").write_text(2 * CORE.format(family))
    assert processor(tmp_path / "cpuinfo") == f"AMD EPYC, cpu family {family}, model 1"


def test_a_processor_that_the_system_does_not_describe(tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "processor", lambda: "arm")
    assert processor(tmp_path / "absent") == "arm"
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nCPU part\t: 0xd0c\n")
    assert processor(tmp_path / "cpuinfo") == "arm"
