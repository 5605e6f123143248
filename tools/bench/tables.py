"""Results as text and as Markdown."""

from __future__ import annotations

from typing import Any

import script_tables

Record = dict[str, Any]
Cells = list[list[str]]

SIMULATED = "The timings are simulated by the fake driver and say nothing about a GPU."
OCCUPIED = "Another process was computing on the GPU when the run began."
COPY_HEADER = [
    *("row", "stock", "feedshim", "GB/s: stock, feedshim, pinned"),
    *("against stock (by mean)", "against pinned", "CPU time: stock, feedshim"),
]
CALL_HEADER = ["row", "stock", "feedshim", "added", "against stock"]


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if abs(seconds) >= scale:
            value = seconds / scale
            return f"{value:.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def with_spread(variant: Record) -> str:
    if variant["samples"] == 1:
        return duration(variant["median_s"])
    spread = (variant["q3_s"] - variant["q1_s"]) / 2 / variant["median_s"]
    return f"{duration(variant['median_s'])} ±{spread:.0%}"


def rate(row: Record, variant: str) -> float:
    return float(row["bytes"] / row["variants"][variant]["median_s"] / 1e9)


def speed(row: Record, against: str, key: str = "median_s") -> str:
    variants = row["variants"]
    if against == "feedshim" or against not in variants:
        return ""
    return f"{variants[against][key] / variants['feedshim'][key]:.2f}x"


def both_speeds(row: Record) -> str:
    margin = f" ±{row['margin']:.2f}" if "margin" in row else ""
    return f"{speed(row, 'stock')} ({speed(row, 'stock', 'mean_s')}{margin})"


def label(name: str, row: Record) -> str:
    wrong = [variant for variant, figures in row["variants"].items() if figures["wrong"]]
    return f"{name} WRONG BYTES ({', '.join(wrong)})" if wrong else name


def copy_cells(name: str, row: Record) -> list[str]:
    stock, ours = row["variants"]["stock"], row["variants"]["feedshim"]
    return [
        label(name, row),
        with_spread(stock),
        with_spread(ours),
        ", ".join(f"{rate(row, variant):.1f}" for variant in row["variants"]),
        both_speeds(row),
        speed(row, "pinned"),
        f"{duration(stock['cpu_s'])}, {duration(ours['cpu_s'])}",
    ]


def call_cells(name: str, row: Record) -> list[str]:
    stock, ours = row["variants"]["stock"], row["variants"]["feedshim"]
    added = f"{duration(row['added_s'])} ±{duration(row['added_margin_s'])}"
    return [name, with_spread(stock), with_spread(ours), added, speed(row, "stock")]


def line(name: str, row: Record) -> str:
    if row["bytes"]:
        return "{:26} {} -> {}; GB/s {}; {}".format(*copy_cells(name, row))
    return "{:26} {} -> {}; added {}".format(*call_cells(name, row))


def section(title: str, header: list[str], cells: Cells) -> list[str]:
    cells = [[cell.replace("|", "\\|") for cell in line] for line in cells]
    lines = ["| " + " | ".join(line) + " |" for line in (header, ["---"] * len(header), *cells)]
    return [f"### {title}", "\n".join(lines)] if cells else []


def crowded_cells(rows: dict[str, Record]) -> tuple[list[str], Cells]:
    """Names such as cores-2/upload/4M, with one column for each condition."""
    speeds: dict[str, dict[str, str]] = {}
    for name, row in rows.items():
        condition, copy = name.split("/", 1)
        speeds.setdefault(copy, {})[condition] = label(both_speeds(row), row)
    conditions = list(dict.fromkeys(name.split("/")[0] for name in rows))
    cells = [[copy, *(by.get(key, "") for key in conditions)] for copy, by in speeds.items()]
    return ["row", *conditions], cells


def describe_machine(machine: Record) -> str:
    text = (
        f"{machine.get('gpu', 'Unknown GPU')}, driver {machine['driver']}; "
        f"{machine['cpu']}, {machine['cpus']} CPUs; Linux {machine['linux']}, "
        f"transparent huge pages: {machine['huge_pages']}"
    )
    extras = [machine.get("framework"), *(f"{k}={v}" for k, v in machine["options"].items())]
    return "; ".join([text, *filter(None, extras)]) + "."


def describe_paths(name: str, report: Record) -> str:
    def counts(entries: Record) -> list[str]:
        return [f"{key} {entry['count']}" for key, entry in entries.items() if entry["count"]]

    parts = [
        f"{way}: " + ", ".join([f"staged {side['staged_count']}", *counts(side["passed"])])
        for way, side in ((way, report[way]) for way in ("uploads", "downloads"))
    ]
    return f"# {name}: " + "; ".join(parts + counts(report["engine"]))


def summary(results: Record) -> list[str]:
    """The README's table."""
    scripts = results["scripts"].items()
    cells = [script_tables.summary_cells(name, row) for name, row in scripts if "stock" in row]
    table = section("Scripts", ["Script", *script_tables.COLUMNS.values()], cells)
    return table and [*table, script_tables.LEGEND]


def script_blocks(results: Record) -> list[str]:
    each = [(script, name, row) for script, row in results["scripts"].items() for name in row]
    details = section(
        "Each variant", script_tables.HEADER, [script_tables.cells(*one) for one in each]
    )
    verdicts = [
        [script, name, script_tables.describe_verdict(report)]
        for script, name, row in each
        if (report := row[name]["runs"][-1].get("report"))
    ]
    checks = [
        script_tables.describe_check(script, name, row)
        for script, row in results["checks"].items()
        for name in row
        if name != "stock" and "stock" in row
    ]
    return [
        *summary(results),
        *(details and [*details, script_tables.DETAILS]),
        *section("What the reports say", ["script", "variant", "report"], verdicts),
        *checks,
    ]


def markdown(results: Record) -> str:
    copies: Cells = []
    calls: Cells = []
    crowded = {}
    for name, row in results["rows"].items():
        if name.count("/") == 2:
            crowded[name] = row
        elif row["bytes"]:
            copies.append(copy_cells(name, row))
        else:
            calls.append(call_cells(name, row))

    blocks = [f"**{SIMULATED}**"] if results["machine"].get("simulated") else []
    blocks.append(describe_machine(results["machine"]))
    if results["machine"].get("occupied"):
        blocks.append(f"**{OCCUPIED}**")
    if not results["complete"]:
        blocks.append("**The run was cut off; these are the rows that it finished.**")
    blocks += [f"**{name} failed:** {cause}" for name, cause in results["errors"].items()]
    blocks += script_blocks(results)
    if results["rows"]:
        blocks.append(
            "Below, times are medians, ± half the interquartile range. A speed by mean comes with "
            "its 95% margin. CPU time is that of all the process's threads."
        )
    blocks += section("Copies", COPY_HEADER, copies)
    blocks += section("Launches and allocations, each", CALL_HEADER, calls)
    blocks += section("Speed against stock on a crowded host (by mean)", *crowded_cells(crowded))
    return "\n\n".join(blocks) + "\n"
