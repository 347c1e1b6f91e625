"""Constraints that hold each dependency to the series that its lower bound names."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]


def main() -> None:
    for text in [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["local"]]:
        requirement = Requirement(text)
        (bound,) = (each.version for each in requirement.specifier if each.operator == ">=")
        print(f"{requirement.name}=={bound}.*")


if __name__ == "__main__":
    main()
