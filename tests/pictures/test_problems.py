import numpy as np
import pytest

import pinnc


def drawn(text, tmp_path, **options):
    figure = pinnc.parse(text, **options).plot(path=tmp_path / "domain.png")
    legend = figure.legends[0]
    labels = [each.get_text().strip() for each in legend.get_texts()]
    return figure.axes[0], dict(zip(labels, (handle.get_color() for handle in legend.legend_handles)))


def marked(axes, colour):
    points = np.vstack([line.get_xydata() for line in axes.lines if line.get_color() == colour])
    return points[np.isfinite(points).all(axis=1)]


def test_each_condition_is_marked_where_it_holds(tmp_path):
    text = """shape hole = disk([0, 0], 0.3); domain (x, y) in rectangle([-1, 1], [-1, 1]) - hole
        lap(u) = 0; dn(u) = 1 on hole; u = 0 on x = 1 where y > 0; u(-1, -1) = 2"""
    axes, colours = drawn(text, tmp_path)
    assert colours["lap(u) = 0"] == "none"
    np.testing.assert_allclose(np.hypot(*marked(axes, colours["dn(u) = 1 on hole"]).T), 0.3)
    side = marked(axes, colours["u = 0 on x = 1 where y > 0"])
    np.testing.assert_allclose([side.min(axis=0), side.max(axis=0)], [[1, 0], [1, 1]], atol=0.02)
    assert marked(axes, colours["u(-1, -1) = 2"]).tolist() == [[-1, -1]]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("domain x in [0, inf]; u'' = u; u(0) = 1; u(inf) = 0", ("x", "")),
        ("domain x in [0, 1], t in [0, 1]; u_t = u_xx; u(x, 0) = 0; u = t on boundary", ("t", "x")),
        ("domain (x, y, z) in box([0, 1], [0, 1], [0, 1]); lap(u) = 0; u = 1 on z = 1; dn(u) = 0 on z = 0", ("x", "y")),
    ],
)
def test_other_dimensions(tmp_path, text, labels):
    axes, colours = drawn(text, tmp_path)
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels
    assert set(colours.values()) == {"none", "C0", "C1"}


def test_a_file_name_is_not_read_as_mathematics(tmp_path):
    name = r"$\nonsense{$.csv"
    text = f'domain t in [0, 1]; unknown k; y\' = k; y(0) = 0; data "{name}"'
    _, colours = drawn(text, tmp_path, data={name: {"t": [0.5, 1], "y": [1, 2]}})
    assert r"data in \$\nonsense{\$.csv" in colours
