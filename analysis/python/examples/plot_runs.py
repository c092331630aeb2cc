"""Plots the last run's heat map of one rail, and each rail's trend across all the runs given."""

from __future__ import annotations

import argparse
from pathlib import Path

import fabscope
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

MAX_TICKS = 16


def as_text(label: str) -> str:
    """Keeps Matplotlib from reading a name as mathematics."""
    return label.replace("$", r"\$")


def plot_heat_map(axes: Axes, matrix: pd.DataFrame, unit: str) -> None:
    colours = colormaps["viridis"].with_extremes(bad="lightgrey")
    axes.figure.colorbar(axes.imshow(matrix, cmap=colours), ax=axes, label=f"{unit}; grey has no reading")
    for axis, names in ((axes.xaxis, matrix.columns), (axes.yaxis, matrix.index)):
        step = -(-len(names) // MAX_TICKS)
        axis.set_ticks(range(0, len(names), step), [as_text(name) for name in names[::step]], fontsize=7)
    axes.tick_params(axis="x", rotation=90)
    axes.set(xlabel="destination", ylabel="source")


def rail_figures(run: fabscope.Run, test: str, size: int | None) -> pd.DataFrame:
    """The median, lowest and highest pair of each rail, holding one rail in memory at a time."""
    rails = sorted(set(run.endpoints["rail"]) - {-1})
    pairs = ((rail, pd.Series(run.matrix(test, rail, size=size).to_numpy().ravel())) for rail in rails)
    return pd.DataFrame({rail: cells.agg(["median", "min", "max"]) for rail, cells in pairs}).T


def plot_trend(axes: Axes, figures: list[pd.DataFrame], names: list[str], worst: str) -> None:
    for rail, trend in pd.concat(figures, keys=range(len(figures))).groupby(level=1):
        runs = trend.index.get_level_values(0)
        (line,) = axes.plot(runs, trend["median"], marker="o", label=f"rail {rail}")
        axes.plot(runs, trend[worst], marker="v", linestyle=":", color=line.get_color())
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(lambda at, _: as_text(names[int(at)]) if 0 <= at < len(names) else "")
    axes.tick_params(axis="x", rotation=90)
    axes.legend()


def plot_runs(paths: list[Path], test: str, rail: int, size: int | None) -> Figure:
    unit, worst = ("µs", "max") if test.endswith("_lat") else ("Gb/s", "min")
    figure = Figure(figsize=(13, 6), constrained_layout=True)
    heat_map, trend = figure.subplots(1, 2)
    figures, labels = [], set()
    for path in paths:
        with fabscope.open_run(path) as run:
            figures.append(rail_figures(run, test, size))
            labels.update(run.labels)
    with fabscope.open_run(paths[-1]) as run:
        plot_heat_map(heat_map, run.matrix(test, rail, size=size), unit)
    plot_trend(trend, figures, [path.stem for path in paths], worst)
    heat_map.set_title(f"{as_text(paths[-1].stem)}, rail {rail}")
    trend.set(title="Median pair (solid) and worst pair (dotted)", ylabel=unit)
    figure.suptitle(", ".join([test, *sorted(labels)]))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN.h5", help="oldest first")
    parser.add_argument("-o", "--output", required=True, help="the picture: .png, .svg or .pdf")
    parser.add_argument("--test", default="write_bw")
    parser.add_argument("--rail", type=int, default=0)
    parser.add_argument("--size", type=int, help="message size in bytes, where the runs have several")
    arguments = parser.parse_args()
    try:
        plot_runs(arguments.runs, arguments.test, arguments.rail, arguments.size).savefig(arguments.output)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
