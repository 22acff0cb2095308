"""Where the benchmark finds its programs and matrices."""

import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Unavailable(Exception):
    """A section lacks a peer, a program or a file here."""


class Setting(NamedTuple):
    #: "cpu" or "gpu".
    device: str
    #: The folder of the release build.
    programs: Path
    #: That of the public matrices.
    matrices: Path
    scratch: Path

    def program(self, name: str) -> Path:
        if not (path := self.programs / name).exists():
            raise Unavailable(f"there is no {path}")
        return path

    def report(self, *arguments: object) -> Any:
        """That of the `axeb` command."""
        line = [self.program("axeb"), *arguments, "--json", "--device", self.device]
        return json.loads(output_of(*line))

    def public(self, pattern: str) -> list[Path]:
        if not (paths := sorted(self.matrices.glob(pattern))):
            raise Unavailable(f"there is no {pattern} in {self.matrices}")
        return paths


def output_of(*line: object, **keywords: Any) -> str:
    output: str = subprocess.check_output(list(map(str, line)), text=True, **keywords)
    return output
