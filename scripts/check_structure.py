#!/usr/bin/env python3
"""Checks the structure of src/: its headers, its layers and the library's symbols.

Each header compiles alone and with all others. A directory depends only on those before it in
LAYERS. Files form no dependency cycle. libtomolith.a uses no process-wide state.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# For each module (a .c file with its .h file), its dependencies and one reason for each.
Graph = dict[str, dict[str, str]]

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent / "src"
LAYERS = [
    *["base", "json", "comm", "h5", "image", "job", "device", "scan", "geometry", "input"],
    *["preprocess", "reconstruct", "center", "pipeline", "output", "driver", "phantom"],
    *["service", "bench", "cli"],
]
# The sources of a virtual dataset are datasets, so opening and reading one are both recursive.
ALLOWED_CYCLES = [{"input/h5_dataset", "input/virtual_dataset"}, {"input/read_task", "input/tiles"}]
FORBIDDEN_REFERENCES = re.compile(
    r"(__)?v?printf(_chk)?|puts|putchar|perror|stdout|stderr|(set|unset|put|clear)env"
    r"|(__sysv_)?signal|sigaction|raise|(_|quick_)?[eE]xit"
    r"|MPI_(Init|Init_thread|Finalize)|ompi_mpi_comm_world"
)
# VkFFT's header has debug output, which we do not enable.
ALLOWED_REFERENCES = {"src/device/fft_vkfft.o": {"printf", "__printf_chk", "puts"}}
FORBIDDEN_DEFINITIONS = re.compile(r"MPI_\w+")


def get_module_name(path: Path) -> str:
    return str(path.relative_to(SOURCE_DIRECTORY).with_suffix(""))


def read_make_variable(build_directory: Path, name: str) -> list[str]:
    rule = f"--eval=print-variable: ; @: $(info $({name}))"
    command = ["make", "-s", "--no-print-directory", rule, "print-variable"]
    return shlex.split(subprocess.check_output(command, cwd=build_directory, text=True))


def read_symbols(object_path: Path, option: str) -> list[str]:
    command = ["nm", "--portability", "--extern-only", option, str(object_path)]
    return [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()]


def check_headers(build_directory: Path) -> Iterator[str]:
    command = [*read_make_variable(build_directory, "COMPILE"), "-fsyntax-only", "-xc", "-"]

    def compile_headers(headers: list[Path]) -> str:
        source = "".join(f'#include "{header}"\n' for header in headers)
        result = subprocess.run(
            command, input=source, cwd=build_directory, capture_output=True, text=True
        )
        return result.stderr if result.returncode != 0 else ""

    headers = sorted(SOURCE_DIRECTORY.rglob("*.h"))
    cases = {f"{get_module_name(header)}.h alone": [header] for header in headers}
    cases["all headers together"] = headers
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for name, errors in zip(cases, pool.map(compile_headers, cases.values()), strict=True):
            if errors:
                yield f"cannot compile {name}:\n{errors}"


def read_dependencies(build_directory: Path) -> Graph:
    graph: Graph = {}
    for path in sorted(SOURCE_DIRECTORY.rglob("*.[ch]")):
        dependencies = graph.setdefault(get_module_name(path), {})
        for name in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.MULTILINE):
            for header in path.parent / name, SOURCE_DIRECTORY / name:
                if header.exists():
                    dependencies[get_module_name(header.resolve())] = f"#include in {path.name}"
                    break
    objects = {module: build_directory / "src" / f"{module}.o" for module in graph}
    objects = {
        module: path
        for module, path in objects.items()
        if path.exists() and (SOURCE_DIRECTORY / f"{module}.c").exists()
    }
    definitions = {
        symbol: module
        for module, path in objects.items()
        for symbol in read_symbols(path, "--defined-only")
        if not symbol.startswith("MPI_")  # an interposed function still belongs to MPI
    }
    for module, path in objects.items():
        for symbol in read_symbols(path, "--undefined-only"):
            if symbol in definitions:
                graph[module][definitions[symbol]] = symbol
    for module, dependencies in graph.items():
        dependencies.pop(module, None)
    return graph


def check_layers(graph: Graph) -> Iterator[str]:
    layers = {module: module.split("/")[0] for module in graph}
    if unknown := set(layers.values()) - set(LAYERS):
        yield f"LAYERS lacks {', '.join(sorted(unknown))}"
        return
    for module, dependencies in graph.items():
        for dependency, reason in dependencies.items():
            if LAYERS.index(layers[dependency]) > LAYERS.index(layers[module]):
                yield f"{module} depends on a later layer: {dependency} ({reason})"


def find_reachable(graph: Graph, start: str) -> set[str]:
    reachable, pending = set(), [start]
    while pending:
        for dependency in graph[pending.pop()]:
            if dependency not in reachable:
                reachable.add(dependency)
                pending.append(dependency)
    return reachable


def check_cycles(graph: Graph) -> Iterator[str]:
    reachable = {module: find_reachable(graph, module) for module in graph}
    components = {
        tuple(sorted(other for other in reachable[module] if module in reachable[other]))
        for module in graph
    }
    for component in sorted(components):
        if component and set(component) not in ALLOWED_CYCLES:
            yield "dependency cycle:" + "".join(
                f"\n  {module} -> {dependency} ({reason})"
                for module in component
                for dependency, reason in graph[module].items()
                if dependency in component
            )


def check_library_symbols(build_directory: Path) -> Iterator[str]:
    for name in read_make_variable(build_directory, "libtomolith_a_OBJECTS"):
        for option, pattern, verb in (
            ("--undefined-only", FORBIDDEN_REFERENCES, "refers to"),
            ("--defined-only", FORBIDDEN_DEFINITIONS, "defines"),
        ):
            symbols = set(filter(pattern.fullmatch, read_symbols(build_directory / name, option)))
            if symbols := symbols - ALLOWED_REFERENCES.get(name, set()):
                yield f"{name} of libtomolith.a {verb} {', '.join(sorted(symbols))}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_directory", type=Path, help="a configured build of this source tree")
    build_directory = parser.parse_args().build_directory
    subprocess.run(["make", "-s", "tomolith"], cwd=build_directory, check=True)
    graph = read_dependencies(build_directory)
    problems = [
        *check_headers(build_directory),
        *check_layers(graph),
        *check_cycles(graph),
        *check_library_symbols(build_directory),
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
