import runpy

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import ts2vg_degrees
from scipy import stats
from sklearn.decomposition import PCA
from studies import REPOSITORY, table, write

from vga_fmri.cli.series import main

DATES = pd.bdate_range("2001-01-01", "2004-12-31")
CENTS = 120_000 + np.random.default_rng(0).integers(-3, 4, (len(DATES), 3)).cumsum(axis=0)
PRICES = pd.DataFrame(CENTS / 100, DATES.rename("date"), ["A", "B", "C"])


def analyse(folder, content, *options, name="in.csv"):
    if content is not None:
        write(folder / name, content)
    return main([str(folder / name), str(folder / "out"), *options])


def delta(pieces, graph):
    top, bottom = (
        np.concatenate([ts2vg_degrees(x, graph, v) for x in pieces]) for v in ("top", "bottom")
    )
    return np.abs(np.bincount(top, minlength=999) - np.bincount(bottom, minlength=999)).sum() / len(
        top
    )


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    assert analyse(folder, PRICES.to_csv(), "--window=year") == 0
    return folder / "out"


def test_measures_correlations_and_components(clean):
    measures = table(clean, "measures.tsv")
    row, cents = (
        measures.query("series == 'B' and window == 2002").iloc[0],
        CENTS[DATES.year == 2002, 1],
    )
    x = cents / 100
    expected = [
        len(x),
        delta([cents], "vg"),
        delta([cents], "hvg"),
        x.mean(),
        x.std(ddof=1),
        stats.skew(x),
        stats.kurtosis(x),
    ]
    assert row.drop("ava")["n_samples":"kurtosis"].tolist() == pytest.approx(expected, rel=1e-5)
    r = table(clean, "correlations.tsv").query(
        "window == 'all' and measure == 'delta_vga_hvg' and other == 'sd'"
    )["r"]
    assert r.item() == pytest.approx(measures["excess_hvg"].corr(measures["sd"]), abs=1e-4)
    plane = PCA(2).fit_transform(
        measures.pivot(index="window", columns="series", values="excess_hvg")
    )
    ours = table(clean, "pca.tsv").query("measure == 'delta_vga_hvg'")[["pc1", "pc2"]]
    assert np.allclose(np.abs(ours), np.abs(plane), atol=1e-5)


@pytest.mark.parametrize("summed", [False, True], ids=["white noise", "random walks"])
def test_the_excess_does_not_tell_a_short_window_from_a_long_one(tmp_path, summed):
    noise = np.random.default_rng(1).normal(size=(1100, 300))
    text = pd.DataFrame(noise.cumsum(axis=0) if summed else noise).add_prefix("x").to_csv()
    assert analyse(tmp_path, text, "--window=1000") == 0
    means = table(tmp_path, "measures.tsv").groupby("n_samples").mean(numeric_only=True)
    assert means["delta_vga_vg"][100] > 1.8 * means["delta_vga_vg"][1000]
    assert (means[["excess_vg", "excess_hvg"]].abs() < 0.03).all(axis=None)


SAME = {
    "German": PRICES.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252"),
    "American": PRICES.to_csv(date_format="%m/%d/%y", float_format="{:,.2f}".format),
    "month names": PRICES.to_csv(sep="\t", date_format="%d %b %Y").encode("utf-16"),
    "compact dates": PRICES.to_csv(date_format="%Y%m%d"),
    "titled": "Daily prices, 2001 to 2004\n\n" + PRICES.to_csv(lineterminator="\r\n") + ",,,\n",
    "newest first": PRICES[::-1].to_csv(date_format="%Y-%m-%d %H:%M"),
    "row numbers and text": PRICES.reset_index().assign(unit="USD").to_csv(),
    "year, month, day": PRICES.assign(year=DATES.year, month=DATES.month, day=DATES.day).to_csv(
        index=False
    ),
}


@pytest.mark.parametrize("form", SAME)
def test_tables_as_people_save_them(clean, tmp_path, form):
    assert analyse(tmp_path, SAME[form], "--window=year") == 0
    assert (tmp_path / "out/measures.tsv").read_text() == (clean / "measures.tsv").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("date,x\n01/01/2001,1\n01/02/2001,2\n01/03/2001,3\n", "--date-format"),
        ("x\ty\n1,234\t1\n2,345\t2\n", "--decimal"),
        ("date,x\n2001-01-01,1\n2001-01-01,2\n", "line 3: '2001-01-01' occurs twice"),
        ("x,y\n1,2\n3,4o\n5,6\n", "line 3: '4o'"),
        ("x,y\n1,2\n3\n5,6\n", "line 3"),
        ("x\n1\n\n2\n", "line 3: a blank row"),
        ("0\n1.5\n2.5\n", "line 1: the 0 may be a value"),
        ("x,x\n1,2\n", "two columns"),
        ("", "no rows"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, capsys, text, words):
    assert analyse(tmp_path, text) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def measures(folder, content, *options):
    assert analyse(folder, content, "--nprocs=1", *options) == 0
    return table(folder / "out", "measures.tsv")


def test_a_minus_sign_in_utf_8(tmp_path):
    text = (PRICES - 1200).round(2).add_suffix("é").to_csv(index=False)
    typographic = measures(tmp_path, text.replace("-", "\u2212"))
    assert typographic.equals(measures(tmp_path, text)) and typographic["series"][0] == "Aé"


@pytest.mark.parametrize(("columns", "index"), [([0, 1], True), ([0, 1], False), ([0], True)])
def test_numbered_columns_are_no_data(tmp_path, columns, index):
    text = pd.DataFrame(CENTS / 100 + 0.001)[columns].to_csv(index=index)
    assert measures(tmp_path, text)["n_samples"].tolist() == [len(CENTS)] * len(columns)


@pytest.mark.parametrize("name", ["7Networks_LH_", "3rd-Ventricle-", "1_"])
def test_names_may_start_with_a_digit(tmp_path, name):
    found = measures(tmp_path, PRICES.add_prefix(name).to_csv(index=False))
    assert found["series"].tolist() == [name + letter for letter in PRICES]


def test_decimal_commas_split_no_lone_column(tmp_path):
    text = PRICES["A"].to_csv(index=False, header=False, sep=";", decimal=",")
    found = measures(tmp_path, text, "--decimal=,")
    assert found["mean"].tolist() == pytest.approx([PRICES["A"].mean()], rel=1e-5)


def test_a_neighbour_column_changes_nothing(tmp_path):
    text = PRICES.assign(B=np.pi * PRICES["B"]).to_csv()
    expected = delta([CENTS[:, 0]], "vg")
    assert measures(tmp_path, text)["delta_vga_vg"][0] == pytest.approx(expected, rel=1e-5)


def test_a_gap_in_numeric_time_is_a_gap(tmp_path):
    text = pd.DataFrame({"time": np.r_[0:100, 900:1000], "x": CENTS[:200, 0]}).to_csv(index=False)
    expected = delta([CENTS[:100, 0], CENTS[100:200, 0]], "vg")
    assert measures(tmp_path, text)["delta_vga_vg"][0] == pytest.approx(expected, rel=1e-5)


def test_two_digit_years_and_the_end_of_summer_time(tmp_path):
    days = pd.date_range("1968-01-01", "1969-12-31").strftime("%d-%b-%y")
    text = pd.DataFrame({"date": days, "x": CENTS[:731, 0]}).to_csv(index=False)
    assert measures(tmp_path, text, "--window=year")["window"].tolist() == [1968, 1969]
    hours = pd.date_range("2021-10-25", periods=400, freq="h", tz="Europe/Berlin")
    text = pd.DataFrame({"date": hours, "x": CENTS[:400, 0]}).to_csv(index=False)
    expected = delta([CENTS[:400, 0]], "vg")
    assert measures(tmp_path, text)["delta_vga_vg"][0] == pytest.approx(expected, rel=1e-5)


def netcdf(path, hole, kind="NETCDF4", dtype="i2", **attributes):
    """400 days at two points, of which ten are stored as `hole`, or never written."""
    with netCDF4.Dataset(path, "w", format=kind) as file:
        file.createDimension("time", 400)
        file.createDimension("point", 2)
        file.createVariable("time", "f8", ("time",))[:] = np.arange(400)
        file["time"].units = "days since 2000-01-01"
        variable = file.createVariable("v", dtype, ("time", "point"))
        variable.setncatts(attributes)
        variable.set_auto_maskandscale(False)
        for days in (np.s_[:200], np.s_[210:400]):
            variable[days] = CENTS[days, :2] - 120_000
        if hole is not None:
            variable[200:210] = hole
    return path


@pytest.mark.parametrize(
    ("hole", "storage", "options"),
    [
        (None, {"dtype": "f4"}, []),
        (None, {"scale_factor": 0.1}, []),
        (9000, {"valid_range": np.int16([-999, 999]), "scale_factor": 0.1}, []),
        (-9990, {"scale_factor": 0.1}, ["--missing=-999"]),
        (-9990, {"scale_factor": 0.1}, ["--missing=-9990"]),
    ],
)
def test_what_netcdf_marks_as_missing_is(tmp_path, hole, storage, options):
    netcdf(tmp_path / "in.nc", hole, **storage)
    assert analyse(tmp_path, None, *options, name="in.nc") == 0
    assert xr.load_dataset(tmp_path / "out/measures.nc")["n_samples"].values.max() == 390


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_truncated_netcdf_is_refused(tmp_path, capsys, kind):
    content = netcdf(tmp_path / "whole.nc", 0, kind).read_bytes()
    assert analyse(tmp_path, content[:-500], name="in.nc") == 1
    assert "in.nc" in capsys.readouterr().err and not (tmp_path / "out/measures.nc").exists()


def test_graphs_span_no_gap_and_too_little_is_missing(tmp_path):
    prices = PRICES.iloc[:300].copy()
    prices.iloc[100, 0], prices.iloc[40:, 2] = np.nan, np.nan
    prices = prices.drop(DATES[[50, *range(200, 210)]]).rename(
        columns={"B": "=B"}
    )  # a holiday, and a break
    assert analyse(tmp_path, prices.to_csv()) == 0
    found, x = table(tmp_path, "measures.tsv"), CENTS[:300, 0]
    pieces = [np.delete(x[:100], 50), x[101:200], x[210:]]
    assert found["delta_vga_vg"][0] == pytest.approx(delta(pieces, "vg"), rel=1e-5)
    assert found.iloc[2, 3:].isna().all()
    assert found["series"][1] == "'=B"


def test_sample_windows_and_rerunning(tmp_path):
    text = PRICES.to_csv(index=False, header=False)
    assert analyse(tmp_path, text, "--window=300") == 0
    assert table(tmp_path, "measures.tsv")["window"][:4].tolist() == [
        "1-300",
        "301-600",
        "601-900",
        "901-1045",
    ]
    mine = write(tmp_path / "out/notes.tsv", "mine")
    assert analyse(tmp_path, text) == 0
    assert not list(tmp_path.glob("out/pca*")) and mine.exists()
    assert analyse(tmp_path, text, "--window=year") == 1


@pytest.fixture
def grid(tmp_path):
    """Packed winters on a 4 × 5 grid, time in the middle, with one point of sea."""
    days = pd.date_range("2001-01-01", "2005-12-31")
    days = days[days.month.isin([1, 2, 12])]
    stored = np.random.default_rng(1).integers(-20, 20, (4, len(days), 5))
    values = 280 + stored * 0.1
    values[0, :, 0] = np.nan
    field = xr.DataArray(
        values, {"lat": [50, 49, 48, 47], "time": days, "lon": np.arange(5.0)}, name="air"
    )
    field["lat"].attrs["units"] = "degrees_north"
    packing = {"dtype": "i2", "scale_factor": 0.1, "add_offset": 280.0, "_FillValue": -999}
    field.to_netcdf(tmp_path / "in.nc", encoding={"air": packing})
    return stored[2, days.year == 2003, 3]


def test_a_grid_comes_back_with_its_coordinates(tmp_path, grid):
    assert analyse(tmp_path, None, "--window=year", name="in.nc") == 0
    result = xr.load_dataset(tmp_path / "out/measures.nc")
    point = result.sel(window="2003", lat=48, lon=3)
    assert point["delta_vga_vg"].item() == pytest.approx(delta([grid[:59], grid[59:]], "vg"))
    assert point["mean"].item() == pytest.approx(280 + grid.mean() / 10)
    assert result["delta_vga_hvg"].sel(lat=50, lon=0).isnull().all()
    assert result["lat"].attrs["units"] == "degrees_north"
    maps = result["excess_hvg"].to_numpy().reshape(5, -1)[:, 1:].T
    assert np.allclose(
        np.abs(result["pca_delta_vga_hvg"].to_numpy().reshape(2, -1)[:, 1:].T),
        np.abs(PCA(2).fit_transform(maps)),
        atol=1e-5,
    )


def test_the_finance_and_climate_recipes(tmp_path, grid, capsys):
    days = pd.bdate_range("1998-01-01", "2012-12-31")
    steps = np.random.default_rng(2).normal(0, 0.01, (len(days), 8))
    steps[days.year <= 2000] = np.tile([0.04, -0.04, 0.001, -0.001], len(days))[
        : (days.year <= 2000).sum(), None
    ]
    pd.DataFrame(np.exp(steps.cumsum(axis=0)), days, list("abcdefgh")).to_csv(
        tmp_path / "prices.csv"
    )
    for recipe, file in (("finance", "prices.csv"), ("climate", "in.nc")):
        assert (
            runpy.run_path(REPOSITORY / f"workflows/paper/{recipe}.py")["main"](
                tmp_path / file, tmp_path / recipe
            )
            == 0
        )
    printed = capsys.readouterr().out
    assert (
        "1998–2000: a cluster of their own" in printed and "2009–2010: do not separate" in printed
    )
    assert "variance in PC1 and PC2" in printed
