"""Runs the benchmark, and writes the tables and charts of docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from chart import draw
from page import Page
from sections import SECTIONS, Section
from setting import ROOT, Setting, Unavailable
from table import Table

import axeb

BUILD = "cargo build --release -p axeb-bench -p axeb-c -p axeb-cli"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python bench/suite", description=__doc__)
    names = ", ".join(section.name for section in SECTIONS)
    parser.add_argument(
        "sections", nargs="*", help=f"the beginnings of any of {names} [default: all]"
    )
    parser.add_argument(
        "--programs", type=Path, help="a release build to use, in place of making one"
    )
    parser.add_argument(
        "--matrices",
        type=Path,
        default=ROOT.parent / "shared/matrices",
        help="the folder of the public matrices",
    )
    parser.add_argument(
        "--page",
        type=Path,
        default=ROOT / "docs/performance.md",
        help="the page to write",
    )
    return parser.parse_args()


def machine(section: Section) -> str:
    """The hardware and the versions."""
    details = Path("/proc/cpuinfo").read_text()
    processor = details.partition("model name")[2].splitlines()[0].strip("\t :")
    parts = [f"{len(os.sched_getaffinity(0))} cores of {processor}"]
    if section.device == "gpu":
        if not (gpus := axeb.devices()["gpus"]):
            raise Unavailable("there is no GPU")
        parts.insert(0, gpus[0]["name"])
    parts += [f"{name} {version(name)}" for name in ["axeb", *section.packages]]
    return "; ".join(parts)


def measure(section: Section, setting: Setting) -> str:
    caption, rows = machine(section), []
    for row in section.measure(setting):
        print(" | ".join(row), flush=True)
        rows.append(row)
    if section.device == "gpu":
        axeb.release_gpu()
    return f"{Table(rows[0], rows[1:]).markdown()}\n\n*{caption}*"


def main() -> int:
    arguments = parse_arguments()
    starts = tuple(arguments.sections or [""])
    chosen = [section for section in SECTIONS if section.name.startswith(starts)]
    if not chosen:
        sys.exit(f"no section begins with {' or '.join(starts)}")
    if arguments.programs is None:
        with_mpi = any(section.name == "cpu-schwarz" for section in chosen)
        features = ["--features", "axeb-cli/mpi"] if with_mpi else []
        subprocess.run([*BUILD.split(), *features], cwd=ROOT, check=True)
    programs = (arguments.programs or ROOT / "target/release").resolve()
    warnings.simplefilter("ignore", axeb.SingularMatrixWarning)

    page, has_failed = Page(arguments.page), False
    for section in chosen:
        print(f"\n{section.name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            setting = Setting(
                section.device, programs, arguments.matrices, Path(folder)
            )
            try:
                page[section.name] = measure(section, setting)
            except (Unavailable, PackageNotFoundError) as why:
                print(f"not run: {why}")
            except (axeb.Error, subprocess.CalledProcessError) as error:
                print(f"FAILED: {error}\n{getattr(error, 'output', '')}")
                has_failed = True
    page.rank_losses()
    for device in ["gpu", "cpu"]:
        if own := [each for each in page.comparisons() if each.device == device]:
            draw(own, page.path.with_name(f"performance-{device}.svg"))
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
