"""What the start says when the private PostgreSQL cannot run."""

import os
import shutil
import subprocess

import pytest

from support.cluster import postgres_bin
from support.private import MAJOR, home_of, needs_debians_programs, needs_root

pytestmark = needs_debians_programs


@pytest.fixture(scope="module")
def original():
    with home_of("current") as made:
        made.serve().stop()
        yield made.data


@pytest.fixture
def home(original):
    with home_of("current") as made:
        subprocess.run(["cp", "-a", original, made.data], check=True)
        yield made


def install(home, major, script, has_pgq=True):
    """Puts programs that claim that version in PATH, and otherwise run `script`."""
    prefix = home.path / f"pg{major}"
    (prefix / "extension").mkdir(parents=True)
    if has_pgq:
        (prefix / "extension/pgq.control").touch()
    server = f'[ "$1" = --version ] && exec echo "postgres (PostgreSQL) {major}.1"\n{script}'
    for name, text in {"postgres": server, "initdb": script, "pg_config": f"echo {prefix}"}.items():
        (prefix / name).write_text(f"#!/bin/sh\n{text}\n")
        (prefix / name).chmod(0o755)
    home.path.chmod(0o755)
    home.wrapper = ["env", f"PATH={prefix}:{os.environ['PATH']}"]


def set_version(home, text):
    (home.data / "postgres/PG_VERSION").write_text(f"{text}\n")


@pytest.mark.parametrize("setting, cause", [
    ("shared_buffers = plenty", 'invalid value for parameter "shared_buffers": "plenty"'),
    ("no such thing", 'syntax error in file "{}/postgres/postgresql.conf" line'),
    ("shared_preload_libraries = absent", 'could not access file "absent": No such file'),
])
def test_a_bad_setting_is_quoted(home, setting, cause):
    with (home.data / "postgres/postgresql.conf").open("a") as settings:
        settings.write(setting + "\n")
    line = home.refusal()
    assert cause.format(home.data) in line and line.endswith(f"; see {home.data}/postgres.log\n")


def test_wrong_permissions_are_quoted_with_the_detail(home):
    (home.data / "postgres").chmod(0o777)
    assert f'"{home.data}/postgres" has invalid permissions. Permissions should be' in home.refusal()


def test_a_message_without_a_label_is_quoted(home):
    (home.data / "postgres/global/pg_control").unlink()
    assert "could not find the database system" in home.refusal()


@needs_root
def test_a_user_without_a_passwd_entry():
    with home_of("ordinary") as home:
        home.identity |= {"user": 54321, "group": 54321}
        os.chown(home.path, 54321, 54321)
        assert "could not look up effective user ID 54321" in home.refusal()


@pytest.mark.parametrize("script, cause", [
    ("echo 'postgres: error while loading shared libraries: libicu.so' >&2; exit 127",
     "did not start: postgres: error while loading shared libraries: libicu.so; see"),
    ("kill -KILL $$", "did not start: it was ended by signal 9 (Killed); see"),
    ("exit 3", "did not start: it exited with status 3 and logged no error; see"),
    ("printf 'FATAL:  the database system is starting up\\nPANIC:  torn page\\nFATAL:  so\\n' >&2; exit 1",
     "did not start: torn page; see"),
])
def test_programs_that_cannot_run(home, script, cause):
    set_version(home, 98)
    install(home, 98, script)
    assert cause in home.refusal()


def test_a_version_that_is_gone_is_named_with_the_way_on(home):
    home.data = home.data.rename(home.path / "it's here")
    set_version(home, MAJOR - 1)
    home.wrapper = ["env", f"PATH={postgres_bin()}"]
    line = home.refusal()
    assert f"install postgresql-{MAJOR - 1} and postgresql-{MAJOR - 1}-pgq3" in line
    quoted = f"'{home.path}/it'\\''s here"
    assert f"`pgque-amqp move --data-dir {quoted}' --to-data-dir {quoted}-{MAJOR}'`" in line


def test_a_version_without_pgq_needs_only_that(home):
    set_version(home, 98)
    install(home, 98, "exit 1", has_pgq=False)
    line = home.refusal()
    assert "install postgresql-98-pgq3" in line and "move" not in line


def test_a_newer_version_beside_the_old_is_suggested(home):
    install(home, 98, "exit 1", has_pgq=False)
    assert ("to go on to PostgreSQL 98, install postgresql-98-pgq3, run `pgque-amqp move "
            f"--data-dir {home.data} --to-data-dir {home.data}-98`") in home.serve().log


def test_a_new_directory_takes_the_newest_version_with_pgq(home):
    shutil.rmtree(home.data)
    install(home, 98, "echo 'initdb: error: this is 98' >&2; exit 1")
    assert "cannot create the private PostgreSQL: this is 98; see" in home.refusal()


def test_a_damaged_version_file(home):
    set_version(home, "")
    assert "PG_VERSION is damaged" in home.refusal()
