"""Reading and cleaning, and invariant 4: every row is accounted for."""

import gzip
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest

from nightrec.jobs.days import DAY, today
from nightrec.jobs.spark.reading.rows import AN_ID
from nightrec.opening import open_run
from nightrec.schemas.config import load_config
from nightrec.schemas.errors import InputError
from tests.shop import random_log, rows, run_until, write_shop

LOG = "user_id,item_id\na,x\nb,y\n"


def ingest(folder, events, side=None, **settings):
    return run_until("ingest", write_shop(folder, {"events": events, **(side or {})}, **settings))


def test_every_row_is_kept_duplicate_filtered_or_rejected(tmp_path):
    export = """Customer,Code,When,Qty,Price,Note
17850.0,007,2024-03-01 08:26:00,6,2.55,"says ""hi"", then
leaves"
17850,007,2024-03-01T08:26:00,6.0,1,the same in the mapped columns
NA,7,2024-03-31 23:59:59,,0.5,an empty value is 1
null,7,2024-03-02,-2,1,no positive but kept
a,7,2024-03-02,1,0,fails where
a,7,2024-04-01 00:00:00,1,1,tomorrow
,7,2024-04-02,1,1,broken but in the future
gone,7,2024-03-02,1,1,forgotten
gone,,2024-03-02,1,1,forgotten and broken
,,,,,
,7,2024-03-02,1,1,no user
a,7,now,1,1,no time
a,7,2024-03-02,six,1,no number
a,7,2024-03-02,1,free,no price
a,7,2024-03-02,1,1,one field,too many
"""
    columns = {"user_id": "customer", "item_id": "Code", "timestamp": "When", "value": "Qty"}
    options = {"columns": columns, "event": "Buy", "where": "Price > 0"}
    run = ingest(tmp_path, (export, options), {"forget": "user_id\ngone\nunseen\n"})
    funnel = run.funnels["events"]
    assert (funnel.rows, funnel.kept, funnel.duplicate) == (15, 3, 1)
    assert funnel.filtered == {
        "fails `where`": 1,
        "after the night's date": 2,
        "forgotten user": 2,
        "empty row": 1,
    }
    stored = dict(rows(run.rejected("events"), "reason", "row"))
    clues = {
        "no user_id": "no user",
        "timestamp is not a time such as 2024-06-16 08:26:00 (`time_format` reads others)": "no time",
        "value is not a number": "no number",
        "Price is not a number": "no price",
        "the fields do not fit the header": "too many",
    }
    assert funnel.rejected == dict.fromkeys(clues, 1)
    assert all(clue in stored[reason] for reason, clue in clues.items())
    assert all(file.endswith("events.csv.gz") for (file,) in rows(run.rejected("events"), "file"))
    assert rows(run.clean("events"), "user_id", "item_id", "event", "value") == [
        ("17850", "007", "buy", 6),
        ("NA", "7", "buy", 1),
        ("null", "7", "buy", -2),
    ]
    assert run.funnels["forget"].match_rate == 0.5


def test_ids_stored_as_numbers_stay_exact(tmp_path):
    events = pa.table(
        {"user_id": [17850.0, 1e15, 1.5, 2.0**53, float("nan")], "item_id": [2**53, 2**53 + 1, 3, 4, 5]}
    )
    run = ingest(tmp_path, events)
    assert rows(run.clean("events"), "user_id", "item_id") == [
        ("1.5", "3"),
        ("1000000000000000", "9007199254740993"),
        ("17850", "9007199254740992"),
    ]
    assert run.funnels["events"].rejected == {f"user_id is not {AN_ID}": 1, "no user_id": 1}


def test_each_file_of_a_folder_is_read_by_its_own_header(tmp_path):
    folder = tmp_path / "log [old]"
    (folder / "event=buy").mkdir(parents=True)
    (folder / "event=View").mkdir()
    (folder / "_SUCCESS").touch()
    (folder / "event=buy" / "a.csv").write_bytes('\ufeff"User_ID"; item_id \r\n\r\né;x\r\n'.encode())
    (folder / "event=buy" / "b[1].tsv").write_text("item_id\tuser_id\ny\tb\n")
    pd.DataFrame({"item_id": [3], "user_id": ["c"]}).to_parquet(folder / "event=View" / "c.parquet")
    run = ingest(tmp_path, {"path": folder.name}, target="buy", output="out {1}")
    assert rows(run.clean("events"), "user_id", "item_id", "event") == [
        ("b", "y", "buy"),
        ("c", "3", "view"),
        ("é", "x", "buy"),
    ]


def test_a_glob_keeps_partitions_and_follows_links(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "a.csv").write_text(LOG)
    (tmp_path / "log" / "2024").mkdir(parents=True)
    (tmp_path / "log" / "2024" / "event=view").symlink_to(tmp_path / "elsewhere")
    for path in ("log/*/event=*/*.csv", "log"):
        assert ingest(tmp_path, {"path": path}).target == "view"
    (tmp_path / "log" / "b.csv").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match=r"b\.csv"):
        ingest(tmp_path, {"path": "log"})


@pytest.mark.parametrize("ends", [["\r\n"] * 3 + ["\n"] * 3, ["\n", "\r\n"] * 3, ["\r"] * 6])
def test_joined_files_lose_no_row(tmp_path, ends):
    lines = ["user_id,item_id", 'a,"x"', "", "user_id,item_id", "b,y", "c,z"]
    run = ingest(tmp_path, "".join(line + end for line, end in zip(lines, ends, strict=True)))
    assert rows(run.clean("events"), "user_id", "item_id") == [("a", "x"), ("b", "y"), ("c", "z")]
    assert run.funnels["events"].filtered["title or repeated header"] == 1
    assert not run.funnels["events"].rejected


@pytest.mark.parametrize(
    "where", ["n BETWEEN 0.1 AND 9", "n BETWEEN 0 AND 9", "CAST(n AS DOUBLE) < CAST(m AS DOUBLE)"]
)
def test_where_compares_numbers_in_text_as_numbers(tmp_path, where):
    options = {"where": where, "columns": {"timestamp": None}}
    run = ingest(tmp_path, ("user_id,item_id,n,m,birth_date\na,x,2.5,10,\nb,x,10,9,\n", options))
    assert rows(run.clean("events"), "user_id") == [("a",)]


def test_the_day_ends_in_the_configs_zone_however_times_are_stored(tmp_path):
    """London's clocks went forward on D, so the day ends at 23:00 UTC."""
    local = pd.to_datetime(["2024-03-31 23:59:59", "2024-04-01 00:00:00"])
    exact = local.tz_localize("Europe/London").tz_convert("UTC")
    forms = [each.as_unit(unit) for each in (local, exact) for unit in ("us", "ns")] + [
        local.astype(str),
        exact.astype(str),
    ]
    for n, times in enumerate(forms):
        pd.DataFrame({"user_id": n, "item_id": "x", "timestamp": times}).to_parquet(tmp_path / f"{n}.parquet")
    run = ingest(tmp_path, {"path": "*.parquet"}, timezone="Europe/London")
    assert rows(run.clean("events"), "timestamp") == [(datetime(2024, 3, 31, 22, 59, 59, tzinfo=UTC),)] * 6


def test_the_default_date_is_the_newest_before_today(tmp_path, caplog):
    times = ["1970-01-01", "2024-03-05 10:00", str(today("UTC")), "2099-01-01"]
    events = pd.DataFrame({"user_id": "a", "item_id": "x", "timestamp": times})
    assert open_run(load_config(write_shop(tmp_path, {"events": events}))).parent.name == str(
        date(2024, 3, 5)
    )
    assert "The newest event is from 2024-03-05" in caplog.text
    assert open_run(load_config(write_shop(tmp_path, {"events": LOG}))).parent.name == str(today("UTC") - DAY)


def test_side_tables_show_their_match_rates(tmp_path, caplog):
    side = {
        "items": "item_id\nx\nz\nz\nTotal\n",
        "users": "user_id\na\nc\nd\ne\n",
        "social": "user_id,friend_id\na,b\nb,gone\n",
        "links": "item_id,entity\nz,Z\n",
        "triples": "head,relation,tail\nZ,by,Q\n",
        "exclusions": "user_id,item_id\n,elsewhere\n",
        "forget": "user_id\ngone\n",
    }
    funnels = ingest(tmp_path, LOG, side).funnels
    rates = {
        "items": 0.5,
        "users": 0.25,
        "social": 1,
        "links": 1,
        "triples": 0.5,
        "exclusions": 0,
        "forget": 0,
    }
    assert {name: funnels[name].match_rate for name in side} == rates
    assert (funnels["items"].duplicate, funnels["social"].filtered) == (1, {"forgotten user": 1})
    assert "inputs.exclusions matches nothing" in caplog.text


@pytest.mark.parametrize(
    ("events", "side", "settings", "cause"),
    [
        (LOG, {"items": "item_id\nX\n"}, {}, "inputs.items matches nothing: ids such as 'X'"),
        (
            LOG,
            {"links": "item_id,entity\nx,X\ngone,G\n", "triples": "head,relation,tail\nG,by,Q\n"},
            {},
            "inputs.triples matches nothing",
        ),
        ("user_id,item_id,event\na,x,buy\na,x,view\n", {}, {}, "name the one to predict"),
        ("user_id,item_id,event\na,x,buy\n", {}, {"target": "order"}, "not among the log's events"),
        (("user_id,item_id,event\na,x,buy\n", {"event": "view"}), {}, {}, "has an event column"),
        (
            "user_id,item_id,timestamp\na,x,01/02/2024\n",
            {},
            {},
            "`time_format: day_first` or `time_format: month_first`",
        ),
        ((LOG, {"where": "price > 0"}), {}, {}, "`price` cannot be resolved"),
        ((LOG, {"where": "user_id >"}), {}, {}, "Syntax error"),
        ((LOG, {"columns": {"timestamp": "when"}}), {}, {}, "no column `when`"),
        ("user_id,item_id,User_ID\na,x,b\n", {}, {}, "two columns named `User_ID`"),
        (
            "user_id,item_id,event\n" + "".join(f"a,x,{n}\n" for n in range(101)),
            {},
            {},
            "over 100 event types",
        ),
        ('user_id,item_id,note\na,x,"open\nb,y,\nc,z,\n', {}, {}, "quote in .*events.csv.gz is left open"),
        ('user_id,note,item_id\na,,x\nb,"open,y\nc,,z\n', {}, {}, "is left open"),
        (LOG, {"forget": 'user_id\n"a\nb\n'}, {}, "is left open"),
        ("user_id;item_id;value\na;x;1\nb;x;2,500\n", {}, {}, "`decimal: point` or `decimal: comma`"),
        ("user_id,item_id,Event Type\na,x,view\n", {}, {"target": "buy"}, "columns: {event: Event Type}"),
        ("user_id,item_id,created_at\na,x,2025-01-01\n", {}, {}, "columns: {timestamp: created_at}"),
        (("user_id,item_id,m,n\na,x,10,9\n", {"where": "m > n"}), {}, {}, "compare m and n as text"),
        (
            pa.table({"user_id": [b"\xff\x01", b"a"], "item_id": ["x", None]}),
            {},
            {},
            "user_id is not an exact id",
        ),
        (pa.table({"user_id": ["a"], "item_id": [["x", "y"]]}), {}, {}, "item_id is not an exact id"),
        ("user_id,item_id,timestamp\na,x,2024-03-01 12:00:00 BST\n", {}, {}, "timestamp is not a time"),
    ],
    ids=range(21),
)
def test_an_unusable_input_names_its_cause(tmp_path, events, side, settings, cause):
    with pytest.raises(InputError, match=cause):
        ingest(tmp_path, events, side, **settings)


@pytest.mark.parametrize("name", ["log.csv.gz", "log.parquet"])
def test_a_truncated_file_is_not_read_as_a_shorter_log(tmp_path, name):
    log = random_log(n=60_000)
    whole = gzip.compress(log.to_csv(index=False).encode()) if name.endswith("gz") else log.to_parquet()
    (tmp_path / name).write_bytes(whole[: len(whole) * 9 // 10])
    with pytest.raises(InputError, match=name):
        ingest(tmp_path, {"path": name}, target="buy")
