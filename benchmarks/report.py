"""The generated part of docs/performance.md: tables, a chart, and what the library costs to install and import."""

import importlib.metadata
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import workloads

import lighttfr

DOCS = Path(__file__).resolve().parent.parent / "docs"
MAIN = ["coords", "wide", "tabular", "shuffled", "tokens", "images", "clicks", "frames", "waveform"]
JOBS = {
    "save": "`save` vs TensorFlow's writer",
    "batches": "`Reader.batches` vs `tf.data`",
    "write": "`Writer.write` vs `tfrecord`",
    "iterate": "Iterating `Reader` vs `tfrecord`",
    "random": "Random `Dataset[i]` vs `tfrecord` in file order",
}
VARIANTS = {
    "gzip": "gzip",
    "2 of 40": "2 of 40 features",
    "size 32": "batches of 32",
    "old": "NumPy 1.24, protobuf 4.25",
}


class Run(NamedTuple):
    """Microseconds a record: by the clock, and of all the cores that a side kept busy."""

    wall: float
    cpu: float


def median(runs, clock="wall"):
    return statistics.median(getattr(run, clock) for run in runs)


def rounded(value):
    return f"{value:.{0 if value >= 10 else 1 if value >= 2 else 2}f}"


def digits(value):
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):g}"


def spread(values):
    """The median of some ratios, in bold if it is a loss, and their range."""
    middle = statistics.median(values)
    text = rounded(middle) if middle >= 1 else f"**{rounded(middle)}**"
    return f"{text} ({rounded(min(values))}-{rounded(max(values))})"


def ratios_of(times, peer="peer", clock="wall"):
    """For each turn, the peer's time divided by ours."""
    return [getattr(a, clock) / getattr(b, clock) for a, b in zip(times[peer], times["ours"], strict=True)]


def ratio(times, peer="peer", clock="wall"):
    return spread(ratios_of(times, peer, clock)) if peer in times else ""


def table(corner, columns, rows):
    lines = [
        [corner, *columns],
        ["---", *["--:"] * len(columns)],
        *([name, *cells] for name, cells in rows if any(cells)),
    ]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def ratios(results, names, variants):
    rows = []
    for variant in variants:
        for job, title in JOBS.items():
            cases = [(job, name, variant) for name in names]
            cells = [ratio(results[case]) if case in results else "" for case in cases]
            rows.append((f"{title}, {VARIANTS[variant]}" if variant else title, cells))
    return table("Times as fast", names, rows)


def against(results, titles, peer, clock):
    rows = [
        (title, [ratio(results.get((job, name, ""), {}), peer, clock) for name in MAIN])
        for job, title in titles.items()
    ]
    return table("Times as fast" if clock == "wall" else "The peer's CPU time divided by ours", MAIN, rows)


def microseconds(results):
    rows = []
    for job, title in JOBS.items():
        ours, _, peer = title.partition(" vs ")
        for side, label in [("ours", f"**{ours}**"), ("peer", peer), ("tfx", "tfx-bsl"), ("floor", "the floor")]:
            runs = [results.get((job, name, ""), {}).get(side) for name in MAIN]
            rows.append(
                (label, [f"{digits(median(one))} / {digits(median(one, 'cpu'))}" if one else "" for one in runs])
            )
    return table("µs a record, wall / CPU", MAIN, rows)


def python(script):
    # Timed as after a normal install, with compiled modules.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, env=environment)
    return float(run.stdout)


def import_milliseconds(statement):
    script = f"import numpy, time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    return f"{1000 * statistics.median(python(script) for _ in range(7)):,.0f} ms"


def peak_megabytes(statement):
    script = f"import re; {statement}; print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    return f"{python(script) / 1000:,.0f} MB"


def installed_megabytes(name):
    """Of a package and all that it requires, without compiled Python files."""
    pending, sizes = [name], {}
    while pending:
        try:
            package = importlib.metadata.distribution(pending.pop())
        except importlib.metadata.PackageNotFoundError:
            continue
        if package.name not in sizes:
            sizes[package.name] = sum(file.size or 0 for file in package.files)
            pending += [re.match(r"[\w.-]+", line)[0] for line in package.requires or () if "extra" not in line]
    return f"{sum(sizes.values()) / 1e6:,.0f} MB"


def footprint(folder):
    path = f"{folder}/input"
    lighttfr.save(path, workloads.make("tabular", 2))
    ours = f"import lighttfr; sum(1 for _ in lighttfr.Reader({path!r}).batches(1024))"
    theirs = f"import tensorflow as tf; sum(1 for _ in tf.data.TFRecordDataset({path!r}).batch(1024))"
    first_use = "import io, lighttfr; lighttfr.count(io.BytesIO(b'')); lighttfr.save(io.BytesIO(), {'x': [1]})"
    rows = [
        ("Installed, with all that it requires", map(installed_megabytes, ["lighttfr", "tensorflow-cpu"])),
        ("Import, on top of NumPy's", map(import_milliseconds, ["import lighttfr", "import tensorflow"])),
        ("Import, and a first `save` and `count`", [import_milliseconds(first_use), ""]),
        (f"Peak memory, batches of a {os.path.getsize(path) / 1e6:.0f} MB file", map(peak_megabytes, [ours, theirs])),
    ]
    return table("", ["lighttfr", "TensorFlow"], [(name, list(cells)) for name, cells in rows])


def chart(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.4), layout="constrained")
    for axes, job in zip(figure.subplots(2, 2, sharex=True).flat, JOBS, strict=False):
        found = {name: ratios_of(results[job, name, ""]) for name in MAIN if (job, name, "") in results}
        for name, values in found.items():
            middle = statistics.median(values)
            axes.barh(name, middle - 1, left=1, color="#3b7dd8" if middle >= 1 else "#e08a3c", height=0.6)
            axes.plot([min(values), max(values)], [name, name], color="black", linewidth=1)
            axes.text(max(*values, 1) * 1.08, name, rounded(middle), va="center", fontsize=9)
        axes.axvline(1, color="grey", linewidth=1)
        axes.set(xscale="log", xlim=(0.5, 200), title=JOBS[job].replace("`", ""))
        axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Times as fast as the peer. The black line is the range over the runs.", fontsize=10)
    figure.savefig(DOCS / "performance.png", dpi=100)


def machine(options):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ["numpy", "protobuf", "crc32c", "tensorflow-cpu", "tfrecord", "tfx-bsl"]
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    hardware = f"{os.cpu_count()} cores of an {processor[1] if processor else platform.machine()}"
    sizes = " and ".join(f"{size:g} MB" for size in options.megabytes)
    return (
        f"Measured on {hardware}, under {platform.system()}, with Python {platform.python_version()}, {versions}. "
        f"Each side has {options.runs} runs on files of {options.megabytes[0]:g} MB, and `batches` on each of {sizes}."
    )


def publish(results, folder, options):
    others = list(dict.fromkeys(case[1] for case in results if case[1] not in MAIN))
    sections = {
        "machine": machine(options),
        "main": ratios(results, MAIN, [""]),
        "variants": ratios(results, ["coords", "wide", "tabular", "tokens", "images"], VARIANTS),
        "cpu": against(results, {"batches": JOBS["batches"]}, "peer", "cpu"),
        "tfx": against(
            results, {"save": "`save` vs its encoder", "batches": "`batches` vs its decoder"}, "tfx", "wall"
        ),
        "others": ratios(results, others, [""]),
        "times": microseconds(results),
        "footprint": footprint(folder),
    }
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    for name, text in sections.items():
        page = re.sub(f"(?<=<!-- {name} -->).*?(?=<!-- end -->)", f"\n{text}\n", page, count=1, flags=re.DOTALL)
    (DOCS / "performance.md").write_text(page, encoding="utf-8")
    chart(results)
