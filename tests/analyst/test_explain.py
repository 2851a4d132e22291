import struct
from xml.etree import ElementTree

import pandas as pd
import pyarrow.parquet as pq
import pytest

from nightrec.explain import picture_name
from nightrec.jobs import serving
from nightrec.jobs.output.ledger import partition
from nightrec.jobs.output.retention import retire
from nightrec.jobs.rank import rank
from nightrec.jobs.text import printable
from tests.analyst.cinema import FIRST, HOSTILE, INPUTS, QUOTED
from tests.shop import D, nightrec


@pytest.fixture(autouse=True)
def wide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nightrec.terminal.answers.width", 400)


def test_it_shows_the_history_the_list_and_a_picture_and_all_stays_text(path, run, tmp_path):
    lists, shown = pd.read_parquet(run.table("recommendations")).query("rank <= 10"), ""
    for user in (QUOTED, "u1", "u2", "u3", "u4", "u5"):
        result = nightrec("explain", path, user)
        picture = "".join(ElementTree.parse(tmp_path / picture_name(user)).getroot().itertext())
        for reason in lists.reason[lists.user_id == user]:
            assert printable(reason) in result.stdout
            assert printable(reason)[:30] in picture
        assert all(item in result.stdout for item in INPUTS["events"].query("user_id == @user").item_id)
        shown += result.stdout
    assert all(printable(title) in shown for title in HOSTILE)
    assert "\x1b" not in shown
    assert len(list(tmp_path.iterdir())) == 6


def test_ids_that_a_file_system_would_confuse_get_plain_names_of_their_own():
    names = [picture_name(user) for user in ("a_b", "A_b", "a/b", "a b", "..", "", "é" * 2000, "é" * 2001)]
    assert names[0] == "explain-a_b.svg"
    assert len({name.lower() for name in names}) == len(names)
    assert all(name.isascii() and "/" not in name and len(name) < 64 for name in names)


def test_it_reads_no_row_group_but_the_users(path, run, monkeypatch):
    monkeypatch.setattr(serving, "BLOCK_ROWS", 2000)
    rank(run)
    stored, table = (
        pq.read_metadata(run.table("recommendations")),
        bytearray(run.table("recommendations").read_bytes()),
    )
    second = stored.row_group(1).column(0).dictionary_page_offset
    footer = len(table) - 8 - struct.unpack("<I", table[-8:-4])[0]
    table[second:footer] = bytes(footer - second)
    partition(run.config.output, "recommendations", D).write_bytes(table)
    assert nightrec("explain", path, "u1").exit_code == 0
    assert "cannot be read" in nightrec("explain", path, "u99").output


def test_what_it_cannot_show_it_says(path, run):
    for arguments, cause in (
        (["nobody' OR 1=1 --"], "has no list"),
        (["u1", "--date", "2024-03-30"], "nothing is published for 2024-03-30"),
    ):
        result = nightrec("explain", path, *arguments)
        assert (result.exit_code, cause in result.output) == (2, True)
    assert "They have no event" in nightrec("explain", path, "newcomer").stdout
    assert f"of {FIRST}" in nightrec("explain", path, "u1", "--date", FIRST).stdout
    retire(run, keep_manifest=True)
    assert "Retention has deleted" in nightrec("explain", path, "u1").stdout
