"""Builds arnlu._core with CMake. Everything else about the package is in pyproject.toml."""

import os
import subprocess
import sys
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


setup(ext_modules=[Extension("arnlu._core", sources=[])], cmdclass={"build_ext": CMakeBuild})
