"""Builds arnlu._core with CMake, and chooses the requirements. The rest of the package is in pyproject.toml."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        target = Path(self.get_ext_fullpath(ext.name)).resolve()
        options = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": target.parent,
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
            "ARNLU_CUDA": os.environ.get("ARNLU_CUDA", "auto"),
        }
        definitions = [f"-D{name}={value}" for name, value in options.items()]
        # --fresh: a cached configuration would point into an earlier, deleted build environment.
        subprocess.run(
            ["cmake", "--fresh", "-S", Path(__file__).parent, "-B", self.build_temp, *definitions], check=True
        )
        subprocess.run(["cmake", "--build", self.build_temp, "--parallel", str(os.cpu_count() or 1)], check=True)


def requirements() -> list[str]:
    """An extra can only add packages, and `pip install .` must give them all, so a variable asks for fewer."""
    groups = tomllib.loads(Path(__file__).with_name("pyproject.toml").read_text("utf-8"))["dependency-groups"]
    choice = os.environ.get("ARNLU_INSTALL") or "all"
    if choice not in ("all", "serving"):
        sys.exit(f'ARNLU_INSTALL must be "all" or "serving", not "{choice}".')
    return groups["serving"] + (groups["training"] if choice == "all" else [])


setup(
    install_requires=requirements(),
    ext_modules=[Extension("arnlu._core", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
)
