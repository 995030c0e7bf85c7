import pytest
from dagster import DefaultScheduleStatus, build_schedule_context

from rpa_assets.assets.nightly import nightly_schedule


@pytest.mark.parametrize(
    ("at", "zone", "cron", "used", "told"),
    [
        ("", "", "0 2 * * *", "UTC", "Every day at 02:00"),
        (" 3:05", "asia/shanghai", "5 3 * * *", "Asia/Shanghai", "Every day at 03:05, Asia/Shanghai"),
        ("25:00", "Europe/Berlin", "0 2 * * *", "Europe/Berlin", "RPA_NIGHTLY_AT is '25:00', not a time"),
        ("23:30", "Berlin", "30 23 * * *", "UTC", "RPA_NIGHTLY_TIMEZONE is 'Berlin', not a zone"),
    ],
)
def test_the_schedule_is_on_whatever_its_variables_hold(monkeypatch, at, zone, cron, used, told):
    monkeypatch.setenv("RPA_NIGHTLY_AT", at)
    monkeypatch.setenv("RPA_NIGHTLY_TIMEZONE", zone)
    schedule = nightly_schedule("nightly_benchmarks")
    assert (schedule.cron_schedule, schedule.execution_timezone) == (cron, used)
    assert schedule.description.startswith(told)
    assert schedule.default_status == DefaultScheduleStatus.RUNNING
    assert len(schedule.evaluate_tick(build_schedule_context()).run_requests) == 1
