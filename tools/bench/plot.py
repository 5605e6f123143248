"""Copy rates by size, and the training loops' and scripts' step times, as one SVG."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import script_tables
import tables
from tables import Record

COLOURS = {
    "stock": "#7f7f7f",
    "feedshim": "#0072b2",
    "pinned": "#e69f00",
    "hand-tuned": "#e69f00",
    "data on the GPU": "#009e73",
}
LOOP_VARIANTS = ("stock", "hand-tuned", "feedshim", "data on the GPU")
# A script's variant -> its label and colour.
SCRIPT_VARIANTS = {
    "stock": ("stock", COLOURS["stock"]),
    "tuned": ("hand-tuned", COLOURS["hand-tuned"]),
    "feedshim": ("feedshim", COLOURS["feedshim"]),
    "auto": ("feedshim, FEEDSHIM_LOADER_WORKERS=auto", "#56b4e9"),
    "gpu": ("data on the GPU", COLOURS["data on the GPU"]),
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


def draw_loops(axes: Any, loops: dict[str, Record]) -> None:
    width = 1 / (len(LOOP_VARIANTS) + 1)
    for slot, variant in enumerate(LOOP_VARIANTS):
        places = [index + (slot - 1.5) * width for index in range(len(loops))]
        times = [row["variants"][variant]["mean_s"] * 1000 for row in loops.values()]
        bars = axes.bar(places, times, width, color=COLOURS[variant], label=variant)
        axes.bar_label(bars, fmt="%.1f", fontsize=6)
    axes.set_xticks(range(len(loops)), list(loops))
    axes.set(title="Training loops", ylabel="ms a step")
    axes.margins(y=0.25)
    axes.legend(frameon=False, loc="upper right", ncols=2)


def draw_scripts(axes: Any, scripts: dict[str, Record]) -> None:
    """Steps differ a thousandfold between scripts, so each bar is a share of stock's."""
    width = 1 / (len(SCRIPT_VARIANTS) + 1)
    for slot, (variant, (label, colour)) in enumerate(SCRIPT_VARIANTS.items()):
        measured = [
            (index, script_tables.step_s(row[variant]), script_tables.step_s(row["stock"]))
            for index, row in enumerate(scripts.values())
            if variant in row
        ]
        if measured:
            places = [index + (slot - 2) * width for index, _, _ in measured]
            shares = [ours / stock for _, ours, stock in measured]
            bars = axes.bar(places, shares, width, color=colour, label=label)
            times = [f"{ours * 1000:.3g}" for _, ours, _ in measured]
            axes.bar_label(bars, times, fontsize=6, rotation=90, padding=2)
    axes.set_xticks(range(len(scripts)), list(scripts), fontsize=8)
    axes.set(title="Training scripts (labels: ms a step)", ylabel="time a step, stock = 1")
    axes.margins(x=0.01, y=0.3)
    axes.legend(frameon=False, loc="upper center", ncols=len(SCRIPT_VARIANTS), fontsize=8)


def draw(results: Record, path: Path) -> None:
    """Raises ImportError without matplotlib; writes nothing if no row can be drawn."""
    rows = {name: row for name, row in results["rows"].items() if "@" not in name}
    scripts = {name: row for name, row in results["scripts"].items() if "stock" in row}
    families = [way for way in ("upload", "download") if any(n.startswith(f"{way}/") for n in rows)]
    loops = {name: row for name, row in rows.items() if "hand-tuned" in row["variants"]}
    panels = len(families) + bool(loops)
    levels = bool(scripts) + bool(panels)
    if not levels:
        return

    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.fonttype": "none", "font.size": 9, "svg.hashsalt": "bench"}):
        width = 4.4 * (3 if scripts else max(panels, 2))
        figure = Figure(figsize=(width, 3.8 * levels), layout="constrained")
        places = figure.add_gridspec(levels, max(panels, 1))
        if scripts:
            draw_scripts(figure.add_subplot(places[0, :]), scripts)
        grid = [figure.add_subplot(places[-1, column]) for column in range(panels)]
        for axes, family in zip(grid, families):
            draw_rates(axes, rows, family)
        if loops:
            draw_loops(grid[-1], loops)
        machine = results["machine"]
        caption = tables.describe_machine(machine)
        figure.supxlabel(tables.SIMULATED if machine.get("simulated") else caption, fontsize=7)
        figure.savefig(path, metadata={"Date": None})
