"""`backup` and `restore`."""

import os
import re
import stat
import subprocess
from contextlib import closing

import pytest

from support import dumps, program
from support.cluster import Cluster
from support.database import Queries, Template
from support.disk import Disk, MountRefused
from support.private import home_of, needs_debians_programs
from support.server import Server
from support.transactions import open_transaction
from support.waiting import wait_until

ODD_PATH = "it's a \"dir\", $HOME é/" + "x" * 150


@pytest.fixture(scope="module")
def home():
    with home_of("current") as made:
        made.data = made.path / ODD_PATH
        made.serve()
        yield made


@pytest.fixture
def t(home, amqp):
    return amqp(home.runs[0])


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(result, status=1):
    assert result.returncode == status and re.fullmatch(r"pgque-amqp: .+; .+\n", result.stderr), result.stderr
    return result.stderr


def test_a_running_server_comes_back_in_a_new_directory_and_in_another_cluster(home, t, amqp, tmp_path):
    run, queue = home.runs[0], t.queue()
    t.put(queue, "one", "two", "three")
    t.take(queue, no_ack=False)
    run.sql('''create role "the ""shop"""; create role reader; create table mine as select 42 as answer;
               alter table mine owner to "the ""shop"""; grant select on mine to reader''')
    file = tmp_path / "the backup"
    assert "running" in succeeds(home.command("backup", file, "--data-dir", home.data, PGHOSTADDR="127.0.0.1"))
    assert os.listdir(tmp_path) == [file.name] and stat.S_IMODE(file.stat().st_mode) == 0o600
    t.put(queue, "too late")

    new = home.path / "new"
    succeeds(home.command("restore", file, "--data-dir", new))
    assert sorted(os.listdir(new)) == ["pgque-amqp.format", "postgres"]
    assert "already holds a database" in refusal(home.command("restore", file, "--data-dir", new))
    restored = home.launch("--data-dir", new).ready()
    amqp(restored).holds(queue, "one", "two", "three")
    assert restored.sql("set role reader; select answer from mine") == 42
    restored.stop()

    with Cluster() as cluster, Template(cluster.conninfo()).empty() as copy:
        copy.execute("create role reader")
        dumps.restore(file.read_bytes(), copy, "--no-owner")
        succeeds(program.run("repair", "--database", copy.conninfo))
        with Server(copy.conninfo) as server:
            amqp(server.start()).holds(queue, "one", "two", "three")


def test_an_ordinary_user_with_a_stopped_server_and_an_interrupted_restore(amqp):
    with home_of("ordinary") as home:
        run = home.launch().ready()
        t = amqp(run)
        queue = t.queue()
        t.put(queue, "kept")
        run.stop()
        assert "stopped" in succeeds(home.command("backup", "file"))
        with subprocess.Popen([home.binary, "restore", "file", "--data-dir", home.data], cwd=home.path,
                              **home.identity) as killed:
            wait_until((home.data / "restoring/postgres/postmaster.pid").exists, "the draft", interval=0.005)
            killed.kill()
        assert not (home.data / "postgres").exists()
        succeeds(home.command("restore", "file", PGQUE_AMQP_DATA_DIR=str(home.data)))
        amqp(home.serve()).holds(queue, "kept")


def test_the_configuration_file_names_the_directory_and_what_is_left_out_is_said(home, tmp_path):
    config = tmp_path / "config"
    config.write_text(f"data_dir = {home.data}\n")
    assert "Not in the backup" not in succeeds(home.command("backup", tmp_path / "file", "--config", config))
    home.runs[0].sql("insert into pgque_amqp.vhost (name, database) values ('shop', 'host=/nowhere')")
    output = succeeds(home.command("backup", tmp_path / "file", PGQUE_AMQP_CONFIG=str(config)))
    home.runs[0].sql("delete from pgque_amqp.vhost where name = 'shop'")
    assert "Not in the backup: the queues and messages of 1 vhost" in output


@needs_debians_programs
def test_a_deleted_queues_tables_outlast_a_dump_that_has_yet_to_lock_them(home, t):
    queue = t.queue()
    with closing(Queries(home.runs[0].conninfo)) as database:
        table = database.event_table(queue)
        with open_transaction(database) as rows:
            ((snapshot,),) = rows("set transaction isolation level repeatable read; "
                                  "set application_name = pg_dump; select pg_export_snapshot()")
            t.ch.call("queue.delete", queue=queue)
            assert database.rows("select * from pgque_amqp._repairs()") == []
            dumps.dump(database, f"--snapshot={snapshot}")
            rows("reset application_name; select")
        wait_until(lambda: not database.value("select to_regclass(%s)", table), "the drop")


@needs_debians_programs
def test_a_dump_of_another_database_is_refused_with_the_way_for_it(home):
    file, new = home.path / "other.dump", home.path / "other"
    home.runs[0].sql("create database shop")
    dumps.client("pg_dump", "--format=custom", f"--file={file}", home.runs[0].conninfo + " dbname=shop")
    said = refusal(home.command("restore", file, "--data-dir", new))
    assert "a dump of database shop" in said and "--to-data-dir" in said
    assert os.listdir(new) == ["pgque-amqp.format"]


def test_a_full_disk_leaves_the_earlier_file(home):
    try:
        disk = Disk("64k")
    except MountRefused as refused:
        pytest.skip(str(refused))
    with disk:
        file = disk.path / "file"
        file.write_text("earlier")
        assert "No space left on device" in refusal(home.command("backup", file, "--data-dir", home.data))
        assert os.listdir(disk.path) == ["file"] and file.read_text() == "earlier"


def test_a_cut_file_restores_nothing(home, tmp_path):
    file, new = tmp_path / "file", home.path / "cut"
    succeeds(home.command("backup", file, "--data-dir", home.data))
    os.truncate(file, file.stat().st_size - 100)
    assert "end of file" in home.command("restore", file, "--data-dir", new).stderr
    assert os.listdir(new) == ["pgque-amqp.format"]


def test_refusals_create_nothing(home, tmp_path):
    file, absent = tmp_path / "file", tmp_path / "absent"
    assert "No such file" in refusal(home.command("backup", absent / "file", "--data-dir", home.data))
    assert "not a regular file" in refusal(home.command("backup", tmp_path, "--data-dir", home.data))
    assert "no private database" in refusal(home.command("backup", file, "--data-dir", absent))
    assert "pg_dump" in refusal(home.command("backup", file, PGQUE_AMQP_DATABASE="dbname=x"), 2)
    assert "pg_restore" in refusal(home.command("restore", file, "--database", "dbname=x"), 2)
    assert "No such file" in refusal(home.command("restore", file, "--data-dir", absent))
    assert "not a backup" in refusal(home.command("restore", __file__, "--data-dir", absent))
    assert os.listdir(tmp_path) == []
