"""`init` proposes a config from a log, and `check` says what a night would do with one."""

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.shop import nightrec, write_shop


def init(folder, text, monkeypatch):
    """The config's values, and the keys that are marked."""
    monkeypatch.chdir(folder)
    (folder / "log.csv").write_text(text)
    result = nightrec("init", "log.csv")
    written = (folder / "nightrec.yaml").read_text()
    assert (result.exit_code, result.stdout) == (0, written)
    marked = {line.partition(":")[0].strip() for line in written.splitlines() if "# CHECK:" in line}
    return yaml.safe_load(written), marked


def test_an_export_goes_from_init_to_tables(tmp_path, monkeypatch):
    """Thirty users each come back every fourth day, to the same few items."""
    lines = [
        f"{day};{user}.0;S{(user + n) % 20};Red thing {(user + n) % 20};{day + 1}/03/2024 8:26;1,5"
        for user in range(30)
        for day in range(user % 4, 31, 4)
        for n in range(3)
    ]
    header = "Sales in March\nInvoiceNo;Customer ID;StockCode;Description;InvoiceDate;Quantity\n"
    config, marked = init(
        tmp_path,
        header + "\n".join([*lines, "1;;S1;;1/03/2024;1", "1;7;P;POSTAGE ;31/03/2024 9:00;1"]),
        monkeypatch,
    )
    assert config["inputs"]["events"] == {
        "path": "log.csv",
        "time_format": "day_first",
        "decimal": "comma",
        "event": "interaction",
        "where": "lower(trim(coalesce(`Description`, ''))) NOT IN ('postage')",
        "columns": {
            "user_id": "Customer ID",
            "item_id": "StockCode",
            "timestamp": "InvoiceDate",
            "value": "Quantity",
            "title": "Description",
        },
    }
    assert (config["repeats"], config["horizon_days"], marked) == (True, 4, {"where"})
    assert nightrec("run", "nightrec.yaml", "--models", "history").exit_code == 0
    lists = pd.read_parquet(tmp_path / "out" / "latest" / "recommendations.parquet")
    assert set(lists.query("user_id == '7' and rank <= 3").item_id) == {"S7", "S8", "S9"}
    assert set(lists.query("user_id == '7' and rank <= 3").reason) == {"you chose it more than once"}
    titles = pd.read_parquet(tmp_path / "out" / "latest" / "items.parquet").set_index("item_id").title
    assert titles.to_dict() == {f"S{n}": f"Red thing {n}" for n in range(20)}
    again = nightrec("init", "log.csv")
    assert (again.exit_code, "left as it is" in again.stderr) == (2, True)


def test_with_no_header_every_column_is_a_marked_guess(tmp_path, monkeypatch):
    random, n = np.random.default_rng(0), 500
    log = pd.DataFrame(
        {
            "user": random.integers(40, size=n),
            "item": 1_200_000_000 + random.integers(10**5, size=n),  # these would read as times
            "event": random.choice([1, 2, 3, 4], n, p=[0.6, 0.05, 0.15, 0.2]),
            "day": 20190610 + random.integers(11, size=n),
        }
    )
    config, marked = init(tmp_path, log.to_csv(sep="\t", header=False, index=False), monkeypatch)
    source = config["inputs"]["events"]
    assert source["columns"] == dict(
        zip(["user_id", "item_id", "event", "timestamp"], source["names"], strict=True)
    )
    assert (config["target"], config["repeats"]) == ("4", False)
    assert marked >= {"names", "target", *source["columns"]}


def test_init_leaves_an_ambiguous_date_for_a_person_to_settle(tmp_path, monkeypatch):
    text = 'visitor,sku,"what: #1\ntop_k: 1",date\na,x,Purchase,01/02/2024\n' + ",x,view,01/02/2024\n" * 2
    config, marked = init(tmp_path, text, monkeypatch)
    assert (config["target"], config["top_k"]) == ("purchase", 50)
    assert {"# time_format", "where", "event"} <= marked
    result = nightrec("check", "nightrec.yaml")
    assert (result.exit_code, "`time_format: day_first`" in result.stderr) == (2, True)
    file = tmp_path / "nightrec.yaml"
    file.write_text(file.read_text().replace("# time_format", "time_format"))
    assert "The night of 2024-02-01" in nightrec("check", file).stdout


@pytest.mark.parametrize(
    ("text", "columns", "doubts"),
    [
        (
            "u1\tHelp\t2009-05-04\nu2\tSong\t2009-05-05\nu3\tTime\t2009-05-06\n",
            {"timestamp": "column_3"},
            {"names"},
        ),
        (
            "user,asin,title,weight,hour_time\na,x,Great,1,2019061608\nb,x,Awful,1,2019061609\n",
            {"title": None, "timestamp": "hour_time"},
            {"title", "value", "# time_format"},
        ),
        ("user,item,day,month,year\na,x,3,4,2019\n", {"timestamp": None}, {"timestamp"}),
    ],
    ids=["a cell that is a known name", "misleading names", "a date in three columns"],
)
def test_init_marks_what_only_seems_clear(tmp_path, monkeypatch, text, columns, doubts):
    config, marked = init(tmp_path, text, monkeypatch)
    assert columns.items() <= config["inputs"]["events"]["columns"].items()
    assert doubts <= marked


def test_check_says_why_a_model_would_not_train_and_writes_nothing(tmp_path):
    """Each item has a maker of its own, so the triples relate none."""
    inputs = {
        "events": "user_id,item_id\na,x\nb,y\nb,x\n",
        "social": "user_id,friend_id\na,a\n",
        "triples": "head,relation,tail\nX,by,P\nY,by,Q\n",
        "links": "item_id,entity\nx,X\ny,Y\nelsewhere,Z\n",
    }
    config = write_shop(tmp_path, inputs, models={"als": False})
    before = sorted(tmp_path.rglob("*"))
    result = nightrec("check", config)
    assert (result.exit_code, sorted(tmp_path.rglob("*"))) == (0, before)
    assert {
        "  66.7% of its ids match",
        "Would train: popular, item_knn, ease, mvef, lightgcn, mnher, sage_cnn",
        "Would not train als: it is turned off",
        "Would not train friends: no user has a friend",
        "Would not train trending, sasrec, sr_kga: the log has no timestamps",
        "Would not train kgacn: no two items are related by an attribute or a triple",
    } <= set(result.stdout.splitlines())


def test_check_shows_a_rejected_row_and_stops_where_the_night_would(tmp_path):
    config = write_shop(tmp_path, {"events": "user_id,item_id,value\na,x,1\nb,x,many\nc,x,many\n"})
    result = nightrec("check", config)
    assert (result.exit_code, "67% of the log is rejected" in result.stderr) == (3, True)
    assert '"value":"many"' in result.stdout
