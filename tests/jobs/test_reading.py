"""A file as people save it gives the rows of the clean one, or a message that names the cause."""

import bz2
import gzip
import json
from datetime import UTC, date, datetime, time
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from nightrec.jobs import sources
from nightrec.jobs.sources import find_files
from nightrec.jobs.spark.ingest import default_date
from nightrec.jobs.spark.reading.read import read, reading
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import InputError, UnusableDate
from nightrec.schemas.inputs import LONGEST_CELL, MOST_COLUMNS
from tests.shop import D

HEADER = "user_id,item_id,event,value\n"
CLEAN = HEADER + 'a,"x, ""y""\nz",buy,2.5\nb,7,view,1200\n'
MEANT = [("a", 'x, "y"\nz', "buy", 2.5), ("b", "7", "view", 1200)]


def config_of(folder, files, events="log", **settings):
    for name, content in files.items():
        file = folder / "log" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "nightrec.yaml").write_text(yaml.safe_dump({"inputs": {"events": events}, **settings}))
    return load_config(folder / "nightrec.yaml")


def read_rows(config, day=D):
    with reading("events"):
        rows = read(config, find_files(config, day), "events").rows.toArrow().to_pylist()
    return [row for row in rows if not row["filtered"]]


def by_file(rows, *columns):
    found = {}
    for row in rows:
        values = row["rejected"] or tuple(row[column] for column in columns)
        found.setdefault(row["file"].rpartition("/")[2], []).append(values)
    return found


def test_however_a_file_is_saved_it_has_the_same_rows(tmp_path):
    records = [dict(zip(HEADER.strip().split(","), row, strict=True)) for row in MEANT]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    files = {
        "clean.csv": CLEAN,
        "zipped.csv.gz": gzip.compress(CLEAN.encode()),
        "bom.csv": "\ufeff" + CLEAN,
        "crlf.csv": CLEAN.replace("5\n", "5\r\n").replace("0\n", "0\r\n").replace("e\n", "e\r\n"),
        "blanks.csv": "\n\n" + CLEAN.replace("5\n", "5\n\n,,,\n  \n"),
        "title.csv": "Sales, by day\nExported 1 March,,,\n\n" + CLEAN,
        "joined.csv": CLEAN.replace("b,7", "\ufeff" + HEADER + "b,7"),
        "case.csv": CLEAN.replace(HEADER, " User ID ,ITEM_ID, Event,value\n").replace("buy", "Buy "),
        "european.csv": 'value;event;item_id;user_id\n2,5;buy;"x, ""y""\nz";a\n1.200;view;7.0;b\n',
        "thousands.csv": CLEAN.replace("1200", '"1,200"'),
        "tabs.txt": 'user_id\titem_id\tevent\tvalue\t\na\t"x, ""y""\nz"\tbuy\t2.5\t\nb\t7\tview\t1200\t\n',
        "backslashes.csv": CLEAN.replace('""y""', r"\"y\""),
        "lines.jsonl": "\ufeff" + lines.replace("\n", "\r\n\n"),
        "run_together.json.gz": gzip.compress(lines.replace("\n", ",", 1).encode()),
        "table.parquet": pd.DataFrame(records).to_parquet(),
    }
    found = by_file(read_rows(config_of(tmp_path, files)), "user_id", "item_id", "event", "value")
    assert found == dict.fromkeys(files, MEANT)


def test_ids_stay_as_they_came(tmp_path):
    same = [
        "007",
        "7",
        "NA",
        "null",
        "None",
        "nan",
        str(2**53),
        str(2**53 + 1),
        "顧客",
        "ا",
        "1.10",
        "1e5",
        "#1",
    ]
    ids = {each: each for each in same} | {"17850.0": "17850", "1.2345678E7": "12345678"}
    files = {
        "a.csv": "user_id,item_id\n" + "".join(f"{each},{each}\n" for each in ids),
        "b.jsonl": "".join(json.dumps({"user_id": each, "item_id": each}) + "\n" for each in ids),
        "c.jsonl": '{"user_id": 9007199254740993, "item_id": 17850.0}\n{"user_id": NaN, "item_id": 1}',
        "d.csv": "user_id,item_id\n9.0072E+15,x\n",
    }
    found = by_file(read_rows(config_of(tmp_path, files)), "user_id", "item_id")
    assert found["a.csv"] == found["b.jsonl"] == [(each, each) for each in ids.values()]
    assert found["c.jsonl"] == [(str(2**53 + 1), "17850"), "no user_id"]
    assert "rounded" in found["d.csv"][0]


def read_times(folder, cells, zone="UTC", **options):
    text = "user_id;item_id;timestamp\n" + "".join(f"a;x;{cell}\n" for cell in cells)
    config = config_of(folder, {"a.csv": text}, {"path": "log", **options}, timezone=zone)
    return dict(zip(cells, (row["timestamp"] for row in read_rows(config)), strict=True))


def test_times_in_every_usual_form(tmp_path):
    """London is an hour ahead in June."""
    moment, seconds = datetime(2019, 6, 16, 7, 26, tzinfo=UTC), 1560669960
    exact = [f"{seconds}{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")] + ["1.56066996E9"]
    exact += ["2019-06-16T07:26:00Z", "2019-06-16 12:56:00+05:30", "2019-06-16T08:26+0100"]
    exact += ["2019-06-16 07:26:00 UTC", "2019-06-16 08:26:00.000", "2019/06/16 8:26", "20190616082600"]
    exact += ["6/16/2019 8:26", "06/16/19 8:26 AM", "16 Jun 2019 08:26", "June 16, 2019 8:26:00"]
    meant = dict.fromkeys(exact, moment)
    meant |= dict.fromkeys(["20190616", "2019-06-16"], datetime(2019, 6, 15, 23, tzinfo=UTC))
    meant |= dict.fromkeys(["now", "2019", "10:30", "2019-02-30", "17"])
    meant |= {
        "2019-01-02 03": datetime(2019, 1, 2, 3, tzinfo=UTC),
        "1/2/2019 12:00 AM": datetime(2019, 1, 2, tzinfo=UTC),
        "2019-03-31 01:30:00": datetime(2019, 3, 31, 1, 30, tzinfo=UTC),  # the hour that was skipped
        "10/27/2019 1:30": datetime(2019, 10, 27, 0, 30, tzinfo=UTC),  # the first of two
    }
    assert read_times(tmp_path, list(meant), "Europe/London") == meant


@pytest.mark.parametrize(
    ("cells", "form"),
    [
        (["01/02/2019", "16/06/2019"], None),
        (["01.02.19"], "day_first"),
        (["01|02|2019"], "dd|MM|yyyy"),
        (["17928"], "days"),
        (["43497"], "excel"),
    ],
)
def test_another_cell_or_the_config_settles_a_date(tmp_path, cells, form):
    assert read_times(tmp_path, cells, time_format=form)[cells[0]] == datetime(2019, 2, 1, tzinfo=UTC)


def test_parquet_dates_and_nested_fields(tmp_path):
    config = config_of(tmp_path, {"_SUCCESS": ""}, {"path": "log", "columns": {"user_id": "who.id"}})
    table = pa.table({"who": [{"id": 7}], "item_id": ["x"], "timestamp": [date(2019, 6, 16)]})
    pq.write_table(table, tmp_path / "log" / "a")
    assert by_file(read_rows(config), "user_id", "timestamp") == {
        "a": [("7", datetime(2019, 6, 16, tzinfo=UTC))]
    }


def test_several_sources_each_with_its_own_options(tmp_path):
    files = {"codes.txt": "é::x::4\n\\N::x::1\n".encode("cp1252"), "views.csv": "item_id~user_id\n'y~z'~b\n"}
    codes = {"names": ["user_id", "item_id", "event"], "event_names": {4: "Buy"}, "nulls": [r"\N"]}
    events = [
        {"path": "log/codes.txt", "encoding": "windows-1252", **codes},
        {"path": "log/views.csv", "event": "view", "separator": "~", "quote": "'"},
    ]
    assert by_file(read_rows(config_of(tmp_path, files, events)), "user_id", "item_id", "event") == {
        "codes.txt": [("é", "x", "buy"), "no user_id"],
        "views.csv": [("b", "y~z", "view")],
    }


def test_a_date_in_the_path_picks_a_snapshot(tmp_path):
    files = {f"2024030{day}/a.csv": f"user_id,item_id\nu{day},x\n" for day in (1, 2)}
    config = config_of(tmp_path, files, "log/{date:%Y%m%d}")
    assert default_date(config) == date(2024, 3, 2)
    assert [row["user_id"] for row in read_rows(config, date(2024, 3, 1))] == ["u1"]
    with pytest.raises(UnusableDate, match="20240331"):
        read_rows(config)


@pytest.mark.parametrize("where", ["Time >= '2019-06-01 12:00'", "time > 1559390000"])
def test_where_sees_a_time_as_a_time_unless_it_is_given_a_number(tmp_path, where):
    times = pd.DataFrame({"user_id": ["early", "late"], "item_id": "x", "time": [1559350800, 1561939200]})
    files = {"a.parquet": times.to_parquet(), "b.csv": times.to_csv(index=False) + "odd,x,soon\n"}
    config = config_of(tmp_path, files, {"path": "log", "where": where, "columns": {"timestamp": "time"}})
    found = by_file(read_rows(config), "user_id")
    assert found["a.parquet"] == found["b.csv"][:1] == [("late",)]
    assert "is not a time" in found["b.csv"][1]


def test_one_files_decimal_comma_does_not_reach_a_json_number(tmp_path):
    files = {"a.csv": "user_id;item_id;value\na;x;2,5\n", "b": '{"user_id": 1, "item_id": 1, "value": 1.125}'}
    assert by_file(read_rows(config_of(tmp_path, files)), "value") == {"a.csv": [(2.5,)], "b": [(1.125,)]}


def test_parquet_types_that_spark_lacks_do_not_cost_the_file(tmp_path):
    config, user = config_of(tmp_path, {"_SUCCESS": ""}), UUID(int=2**127 + 1)
    columns = {
        "user_id": pa.array([user.bytes], pa.uuid()),
        "item_id": pa.array([2**64 - 1], pa.uint64()),
        "timestamp": pa.array([10**18], pa.timestamp("ns", "UTC")),
        "value": pa.array([3], pa.uint8()),
        "opens": [time(9)],
    }
    pq.write_table(pa.table(columns), tmp_path / "log" / "a")
    assert by_file(read_rows(config), "user_id", "item_id", "timestamp", "value") == {
        "a": [(str(user), str(2**64 - 1), datetime.fromtimestamp(10**9, UTC), 3)]
    }


@pytest.mark.parametrize(
    ("encoding", "user"), [("cp932", "髙①"), ("cp949", "똠"), ("mac_roman", "é"), ("utf-16", "ж")]
)
def test_an_encoding_means_to_spark_what_it_means_to_python(tmp_path, encoding, user):
    files = {"a": f"user_id,item_id\n{user},x\n".encode(encoding)}
    config = config_of(tmp_path, files, {"path": "log", "encoding": encoding})
    assert by_file(read_rows(config), "user_id") == {"a": [(user,)]}


REFUSALS = {
    "is left open": {"a.csv": 'user_id,title,item_id\na,"Big pizza,x\nb,"Record",y\nd,ok,w\n'},
    "{timestamp: t_dat}": {"a.csv": "user_id,item_id,t_dat\na,x,2099-01-01\n"},
    "{event: activity}": {"a.csv": "user_id,item_id,activity\na,x,View\n"},
    "not with gzip": {"a.csv.bz2": bz2.compress(CLEAN.encode())},
    "`time_format: day_first`": {
        "a.csv": "user_id,item_id,timestamp\na,x,13/1/2019\na,x,1/13/2019\na,x,1/2/2019\n"
    },
    "has the column `event`": {"a.csv": CLEAN, "b.csv": "user_id,item_id,value\na,x,1\n"},
    "second header": {"a.csv": "user_id,item_id,note\na,x,\nitem_id,user_id,remark\ny,b,\n"},
    r"`names: \[user_id, item_id": {"a.csv": "1,2\n3,4\n"},
    "`encoding: windows-1252`": {"a.csv": CLEAN.encode("utf-16")},
    "one JSON document": {"a.json": '[{"user_id": 1, "item_id": 2}]'},
    "must end in .gz": {"a.csv": gzip.compress(CLEAN.encode())},
    "workbook": {"a.xlsx": b"PK\x03\x04"},
    "is empty": {"a.csv": ""},
    "rename it": {"a.csv": CLEAN, "_b.csv": CLEAN},
    "a table with a log": {"a.csv": CLEAN, "_delta_log/0.json": "{}"},
    "over 2,000 columns": {"a.csv": "user_id,item_id" + ",c" * MOST_COLUMNS},
    "limit of 1,000,000 characters": {
        "a.csv": HEADER + "a,x,buy,1\n" * 20_000 + "a," + "x" * (LONGEST_CELL + 1)
    },
    "cut short": {"a.jsonl.gz": gzip.compress(b'{"user_id": 1, "item_id": 2}\n' * 10**5)[:-20]},
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(config_of(tmp_path, REFUSALS[cause]))


def test_too_many_files_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_FILES", 2)
    with pytest.raises(InputError, match="over 2 files"):
        find_files(config_of(tmp_path, dict.fromkeys("abc", "")), D)
