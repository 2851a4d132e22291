"""From the cells of a side table to attributes."""

import numpy as np
import pandas as pd
import pytest

from nightrec.jobs.spark.attributes import attributes
from nightrec.jobs.spark.session import load, session
from nightrec.schemas.errors import InputError
from tests.shop import run_until, write_shop

N = np.arange(40)
ITEMS = pd.DataFrame(
    {
        "item_id": [f"i{n}" for n in N],
        "title": [f"{'Red' if n % 2 else 'Blue, blue'} kettle 水壶 no{n}" for n in N],
        "brand": np.where(N < 30, "Acme", None),
        "price": np.where(N < 39, N * 1.25 + 0.5, np.nan),
        "year": 1990 + N // 2,
        "size": N % 3,
        "added": pd.Timestamp("2020-01-01") + pd.to_timedelta(N, "D"),
        "sku": [f"x{n}" for n in N],
    }
)


def found(folder, items, **options):
    run = run_until(
        "ingest", write_shop(folder, {"events": "user_id,item_id\na,i0\n", "items": (items, options)})
    )
    table = load(session(run.config, run.manifest.files), run.clean("items"))
    return {(row.id, row.attribute_id): row.weight for row in attributes(table, "item").collect()}


def of(item, weights):
    return {name.removeprefix("item."): weight for (each, name), weight in weights.items() if each == item}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return found(tmp_path_factory.mktemp("clean"), ITEMS)


def test_cells_become_tags_bins_and_words_weighted_by_rarity(clean):
    holders = {"title~kettle": 40, "title~水": 40, "title~壶": 40, "brand=acme": 30, "size=0": 14}
    holders |= {"price#0": 4, "year#0": 4, "year=1990": 2, "added#0": 4}
    due = {name: np.log1p(40 / count) for name, count in holders.items()}
    assert of("i0", clean) == pytest.approx(due | {"title~blue": (1 + np.log(2)) * np.log1p(2)})
    assert {name for name in of("i39", clean) if "title" not in name} == {
        "size=0",
        "year#9",
        "year=2009",
        "added#9",
    }


def test_a_spreadsheets_export_gives_the_same_attributes(clean, tmp_path):
    saved = ITEMS.assign(
        brand=np.where(N % 2, ITEMS.brand.str.upper() + " ", ITEMS.brand), size=ITEMS["size"] * 1.0
    )
    saved = saved.rename(columns=str.title).sample(frac=1, random_state=0).reset_index(drop=True)
    text = saved.assign(
        Price=saved.Price.map(lambda price: "" if np.isnan(price) else f"{price}".replace(".", ","))
    )
    assert found(tmp_path, text.to_csv(sep=";")) == clean


def test_lists_are_tags_and_columns_can_be_chosen(tmp_path):
    items = ITEMS[:3].assign(
        tags=[["Hip Hop", "jazz", "jazz"], ["hip hop", None], None], sizes=[[1, 2], [], [2]]
    )
    assert found(tmp_path / "a", items, attributes=["Tags", "sizes"]).keys() == {
        ("i0", "item.tags=hip hop"),
        ("i1", "item.tags=hip hop"),
        ("i0", "item.sizes=2"),
        ("i2", "item.sizes=2"),
    }
    with pytest.raises(InputError, match="attributes names `colour`"):
        found(tmp_path / "b", items, attributes=["colour"])


def test_numbers_and_lists_as_people_write_them(tmp_path):
    amounts = N * 101.0 + 0.5
    spellings = {
        "plain": amounts,
        "dollars": [f"${amount:,.2f}" for amount in amounts],
        "euros": [f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")) for amount in amounts],
        "spaced": [f"{amount:,.2f}".replace(",", "\u00a0") for amount in amounts],
        "budget": (amounts * 1e6).astype(np.float32),
    }
    unused = {
        "vector": [[0.5, 1.0]] * 40,
        "boxes": [[{"width": 1}]] * 40,
        "url": [f"https://x.test/{n}" for n in N],
    }
    genres = [f"Sci-Fi|g{n // 2}" for n in N]
    names = found(
        tmp_path,
        ITEMS[["item_id"]].assign(**spellings, **unused, genres=genres, maker=N.clip(1).astype(str) + "x"),
    )
    assert of("i1", names).keys() == {
        *(f"{name}#0" for name in spellings),
        "genres=sci-fi",
        "genres=g0",
        "maker=1x",
    }
    assert of("i38", names).keys() == {*(f"{name}#9" for name in spellings), "genres=sci-fi", "genres=g19"}


def test_one_word_in_any_unicode_form_is_one_tag(tmp_path):
    items = ITEMS[["item_id"]][:3].assign(maker=["Café", "cafe\u0301", "ＣＡＦÉ"])
    assert found(tmp_path, items).keys() == {(f"i{n}", "item.maker=café") for n in range(3)}


def test_files_may_differ_in_their_attributes_and_a_title_may_have_another_name(tmp_path):
    (tmp_path / "items").mkdir()
    (tmp_path / "items/a.csv").write_text("item_id,title,colour\ni0,Red mug,red\ni1,Red pot,\n")
    (tmp_path / "items/b.csv").write_text("item_id,colour\ni2,red\n")
    due = {("i0", "item.title~red"), ("i1", "item.title~red")}
    assert found(tmp_path, {"path": "items"}).keys() == due | {
        ("i0", "item.colour=red"),
        ("i2", "item.colour=red"),
    }
    renamed = "item_id,Name,colour\ni0,Red mug,red\ni1,Red pot,red\n"
    assert found(tmp_path / "b", renamed, columns={"title": "Name"}, attributes=["name"]).keys() == due
