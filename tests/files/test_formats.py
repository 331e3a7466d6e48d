"""Spreadsheets, files of arrays, times and units."""

from datetime import datetime, time

import numpy as np
import pytest
from openpyxl import Workbook
from scipy.io import savemat

import pinnc
from pinnc.errors import DataError

PLAIN = "domain t in [0, 1e6]; unknown k; y' = -k*y; y(0) = 1; "
UNITS = "domain t in [0, 1e6 [s]]; unknown k; y' = -k*y; y(0) = 300 [K]; "


@pytest.fixture
def read(tmp_path):
    def read(line, text=PLAIN, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content, encoding="utf-8")
        (tmp_path / "problem.pde").write_text(text + line, encoding="utf-8")
        return pinnc.read(tmp_path / "problem.pde").system

    return read


@pytest.fixture
def book(tmp_path):
    def write(*rows):
        book = Workbook()
        book.active.append(["Notes"])
        sheet = book.create_sheet("Run 2")
        for row in rows:
            sheet.append(row)
        book.save(tmp_path / "book.xlsx")

    return write


def columns(system):
    [data] = system.data
    return data.points["t"].tolist(), data.values.tolist()


def test_a_sheet_may_have_titles_units_and_gaps(read, book):
    book(
        [], [None, "Decay of y"], [], [None, "t", "y"], [None, "s", "-"], [None, 1, 750], [], [None, 2, 1.25], [None, 3]
    )
    assert columns(read('data "book.xlsx" sheet "Run 2"')) == ([1, 2], [750, 1.25])


def test_a_fault_in_a_sheet_has_its_row(read, book):
    book([], ["t", "y"], [1, 2], [2, "low"])
    with pytest.raises(DataError, match=r'row 4, column 2 \("y"\): "low" is not a number'):
        read('data "book.xlsx" sheet "Run 2"')
    with pytest.raises(DataError, match='no sheet "Run 3"; its sheets are "Sheet", "Run 2"'):
        read('data "book.xlsx" sheet "Run 3"')


@pytest.mark.parametrize(
    "times", [(time(9, 59), time(10, 1)), (datetime(2024, 2, 28, 23, 59), datetime(2024, 2, 29, 0, 1))]
)
def test_times_in_a_sheet_count_from_the_first(read, book, times):
    book(["t", "y"], *zip(times, [5, 4]))
    assert columns(read('data "book.xlsx" sheet "Run 2"')) == ([0, 120], [5, 4])


@pytest.mark.parametrize("name", ["plain.npz", "plain.mat", "struct.mat"])
def test_arrays_are_columns(read, tmp_path, name):
    arrays = {"t": np.array([1, 2, 3]), "y": np.array([[0.5], [np.nan], [0.25]]), "other": np.eye(2)}
    np.savez(tmp_path / "plain.npz", **arrays)
    savemat(tmp_path / "plain.mat", arrays)
    savemat(tmp_path / "struct.mat", {"run": arrays})
    assert columns(read(f'data "{name}"')) == ([1, 3], [0.5, 0.25])


@pytest.mark.parametrize("name", ["text.xlsx", "text.npz", "text.mat", "objects.npz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, tmp_path, name):
    (tmp_path / name).write_text("t,y\n1,2\n")
    np.savez(tmp_path / "objects.npz", t=np.array([print], dtype=object))
    with pytest.raises(DataError, match=f"{name} cannot be read"):
        read(f'data "{name}"')


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["23:59:30", "0:00:00", "00:01"], [0, 30, 90]),
        (["11:30 AM", "12:00 PM", "1:00 PM"], [0, 1800, 5400]),
        (["0:10", "25:10", "1:10"], [0, 90000, 3600]),
        (["2024-02-28", "2024-03-01", "2024-03-02"], [0, 2, 3]),
        (["1.2.2024", "2.2.2024", "1.3.2024"], [0, 1, 29]),
        (["02/01/2024", "02/13/2024", "03/01/2024"], [0, 12, 29]),
        (["1 Feb 2024", "2 Feb 2024", "1 Mar 2024"], [0, 1, 29]),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00", "2024-03-31 02:00Z"], [0, 3600, 7200]),
    ],
)
def test_clock_times_are_seconds_and_dates_are_days(read, cells, expected):
    system = read('data "a.csv"', a="t,y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert columns(system)[0] == expected
    assert any("is counted in" in note for note in system.notes)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/02/2024 01/03/2024", "day first or the month"),
        ("10:00 noon", "not a time"),
        ("10:00 2024-01-01", "not written as"),
    ],
)
def test_times_that_are_in_doubt_are_refused(read, cells, message):
    with pytest.raises(DataError, match=message):
        read('data "a.csv"', a="t,y\n" + "".join(f"{cell},1\n" for cell in cells.split()))


def test_each_experiment_counts_its_own_time_and_other_rows_may_hold_anything(read):
    table = "ID,site,t,y\n1.0,A,9:00,3\n2,A,14:00,4\n1,A,9:01,2\n2,B,later,BLQ\n2,A,14:02,1\n"
    system = read('data "a.csv" by ID where site = A', a=table)
    assert columns(system) == ([0, 0, 60, 120], [3, 4, 2, 1])
    assert (system.experiments.labels, system.data[0].runs.tolist()) == (("1", "2"), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("head", "clause"),
    [
        ("t (min),y [degC],sd", ""),
        ("t（min）,y（degC）,sd", ""),
        ("t,y,sd\nmin,°C,K", ""),
        ("Time [min],y (degC),sd (K)", 'with t = "Time [min]"'),
    ],
)
def test_units_of_columns_are_converted(read, head, clause):
    system = read(f'data "a.csv" {clause} noise "sd"', UNITS, a=head + "\n2,20,0.5\n")
    assert (*columns(system), system.data[0].deviations) == ([120], [293.15], pytest.approx([0.5]))


def measured(read, start, head):
    system = read('data "a.csv"', UNITS.replace("300 [K]", f"1 [{start}]"), a=head + "\n2,20\n")
    return np.ravel(columns(system)).tolist()


@pytest.mark.parametrize("recased", [str.upper, str.lower])
@pytest.mark.parametrize(
    ("start", "head"),
    [
        ("mg/L", "t (h),y (mg/L)"),
        ("mg/L", "t,y\nmin,ng/L"),
        ("K", "t (days),y (°C)"),
        ("K", "t (ms),y (deg F)"),
        ("Pa", "t (s),y (kPa)"),
        ("MPa", "t (s),y (MPa)"),
        ("m", "t (hr),y (µm)"),
        ("m/s^2", "t (sec),y (mm/s²)"),
        ("mol/L", "t (d),y (mM)"),
        ("N", "t (s),y (kN)"),
        ("W/m^2", "t (s),y (kW/cm^2)"),
    ],
)
def test_units_may_be_in_other_capitals(read, start, head, recased):
    assert measured(read, start, recased(head)) == measured(read, start, head)


@pytest.mark.parametrize(
    ("start", "head", "readings"),
    [
        ("kg/L", "T (H),Y (MG/L)", "mg/L or Mg/L"),
        ("mg/L", "T (H),Y (Mg/L)", "Mg/L or mg/L"),
        ("V", "T (S),Y (MV)", "MV or mV"),
        ("mL", "t (s),y (ML)", "ML or mL"),
        ("Pa", "t (s),y (mpa)", "mPa or MPa"),
    ],
)
def test_a_prefix_that_may_be_milli_or_mega_is_refused(read, start, head, readings):
    with pytest.raises(DataError, match=f"column 2 .* leave open whether it is {readings}"):
        measured(read, start, head)


@pytest.mark.parametrize(
    ("start", "head"), [("mW", "t (s),y (MW)"), ("MW", "T (S),Y (MW)"), ("W", "T (S),Y (MEGAWATT)")]
)
def test_mega_is_believed_where_nothing_speaks_against_it(read, start, head):
    assert measured(read, start, head) == [2, 2e7]


def test_a_column_with_a_unit_of_another_dimension_is_refused(read):
    with pytest.raises(pinnc.PinncError, match=r"t \(kg\)"):
        read('data "a.csv"', UNITS, a="t (kg),y\n2,20\n")


def test_a_label_may_be_merged_over_its_rows(read, tmp_path):
    book = Workbook()
    for row in (["run", "t", "y"], [None, "s", "K"], ["a", 1, 2], [None, 2, 3], ["b", 1, 4], [None, 2, 5]):
        book.active.append(row)
    for cells in ("A1:A2", "A3:A4", "A5:A6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    assert read('data "book.xlsx" by run', UNITS).data[0].runs.tolist() == [0, 0, 1, 1]
