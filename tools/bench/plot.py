"""The scripts' step times, and copy rates by size, as one SVG."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import script_tables
import tables
from tables import Record

COLOURS = {
    "stock": "#7f7f7f",
    "feedshim": "#0072b2",
    "auto": "#56b4e9",
    "rewrite": "#e69f00",
    "pinned": "#e69f00",
    "gpu": "#009e73",
}


def draw_rates(axes: Any, rows: dict[str, Record], family: str) -> None:
    table = {
        name.removeprefix(f"{family}/"): row
        for name, row in sorted(rows.items(), key=lambda item: item[1]["bytes"])
        if name.startswith(f"{family}/")
    }
    sizes = [row["bytes"] for row in table.values()]
    for variant in ("pinned", "feedshim", "stock"):
        rates = [tables.rate(row, variant) for row in table.values()]
        axes.plot(sizes, rates, marker="o", markersize=3, color=COLOURS[variant], label=variant)
        slow, fast = (
            [row["bytes"] / row["variants"][variant][key] / 1e9 for row in table.values()]
            for key in ("q3_s", "q1_s")
        )
        axes.fill_between(sizes, slow, fast, color=COLOURS[variant], alpha=0.2, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, list(table), rotation=60)
    axes.set(title=f"{family.capitalize()}s", xlabel="bytes", ylabel="GB/s", ylim=(0, None))
    axes.legend(frameon=False)


def draw_scripts(axes: Any, scripts: dict[str, dict[str, float]]) -> None:
    """Steps differ a thousandfold between scripts, so each bar is a share of stock's."""
    width = 1 / (len(script_tables.COLUMNS) + 1)
    for slot, (column, title) in enumerate(script_tables.COLUMNS.items()):
        if found := {index: row for index, row in enumerate(scripts.values()) if column in row}:
            places = [index + (slot - 2) * width for index in found]
            shares = [row[column] / row["stock"] for row in found.values()]
            bars = axes.bar(
                places, shares, width, color=COLOURS[column], label=title.replace("`", "")
            )
            times = [script_tables.milliseconds(row[column]) for row in found.values()]
            axes.bar_label(bars, times, fontsize=7, rotation=90, padding=2)
    slant = {"rotation": 45, "ha": "right"} if len(scripts) > 8 else {}
    axes.set_xticks(range(len(scripts)), list(scripts), **slant)
    axes.set(title="Time a step, lower is better (labels: ms)", ylabel="stock = 1")
    axes.margins(x=0.01, y=0.3)
    axes.legend(frameon=False, loc="upper center", ncols=len(script_tables.COLUMNS))


def draw(results: Record, path: Path) -> None:
    """Raises ImportError without matplotlib; writes nothing if no row can be drawn."""
    rows = {name: row for name, row in results["rows"].items() if "@" not in name}
    scripts = {
        name: script_tables.columns(row)
        for name, row in results["scripts"].items()
        if "stock" in row
    }
    families = [way for way in ("upload", "download") if any(n.startswith(f"{way}/") for n in rows)]
    levels = bool(scripts) + bool(families)
    if not levels:
        return

    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.fonttype": "none", "font.size": 9, "svg.hashsalt": "bench"}):
        width = max(10, 0.7 * len(scripts))
        figure = Figure(figsize=(width, 3.8 * levels), layout="constrained")
        places = figure.add_gridspec(levels, len(families) or 1)
        if scripts:
            draw_scripts(figure.add_subplot(places[0, :]), scripts)
        for column, family in enumerate(families):
            draw_rates(figure.add_subplot(places[-1, column]), rows, family)
        machine = results["machine"]
        caption = tables.describe_machine(machine)
        figure.supxlabel(tables.SIMULATED if machine.get("simulated") else caption, fontsize=7)
        figure.savefig(path, metadata={"Date": None})
