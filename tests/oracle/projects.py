"""The real projects that the oracle builds, where they come from, and how each is compiled."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INPUTS = Path(__file__).resolve().parent / "inputs"
TOOLCHAINS = Path(os.environ.get("TOOLCHAINS", Path.home() / ".cache/toolchains"))
CONDA_GCC = f"{TOOLCHAINS}/gcc/bin/x86_64-conda-linux-gnu-"

# Filling new variables with a pattern lets the witness tell which have not been set.
UNOPTIMISED = "-O0 -ftrivial-auto-var-init=pattern"


@dataclass(frozen=True)
class Compiler:
    name: str
    commands: dict[str, str]  # by language
    unoptimised: str
    optimised: dict[str, str]  # flags, by the name of the build


GCC_BUILDS = {"O2": "-O2", "lto": "-O2 -flto=1"}
COMPILERS = [
    Compiler("gcc", {"c": "gcc", "c++": "g++"}, UNOPTIMISED, GCC_BUILDS),
    Compiler("clang", {"c": "clang", "c++": "clang++"}, UNOPTIMISED,
             {"O2": "-O2", "lto": "-O2 -flto -fuse-ld=lld"}),
    Compiler("new-gcc", {"c": f"{CONDA_GCC}gcc", "c++": f"{CONDA_GCC}g++"}, UNOPTIMISED,
             GCC_BUILDS),
    # It comes with no linker that reads its bitcode.
    Compiler("new-clang",
             {"c": f"{TOOLCHAINS}/llvm/bin/clang", "c++": f"{TOOLCHAINS}/llvm/bin/clang++"},
             UNOPTIMISED, {"O2": "-O2"}),
    Compiler("rustc", {"rust": "rustc"}, "-Copt-level=0 -Cdebug-assertions=off",
             {"O2": "-Copt-level=2", "lto": "-Copt-level=2 -Clto=fat -Ccodegen-units=1"}),
]


@dataclass(frozen=True)
class Project:
    name: str
    language: str
    fetch: str  # arguments of apt-get
    # A script that makes $OUT/program, run among the sources. $COMPILE has the compiler and flags.
    build: str
    input: str  # a file of inputs/, which is the program's one argument
    unsteady: tuple[str, ...] = ()  # files and functions whose values differ from run to run


PROJECTS = [
    # These definitions keep addresses out of Lua's hashes, so that every build does the same.
    Project("lua", "c", "source lua5.4", """
        cd lua5.4-*/src
        echo '#define DEB_HOST_MULTIARCH "none"' > lua5.4-deb-multiarch.h
        $COMPILE '-Dluai_makeseed(L)=0' -DSTRCACHE_N=1 -DSTRCACHE_M=1 -w -o "$OUT/program" \\
            $(ls *.c | grep -v luac.c) -lm""", "script.lua",
            # It seeds its random numbers with the time of day.
            unsteady=("lmathlib.c", "rotl")),
    Project("jsoncpp", "c++", "source libjsoncpp", """
        cd libjsoncpp-*/
        $COMPILE -std=c++17 -Iinclude -w -o "$OUT/program" src/lib_json/*.cpp \\
            src/jsontestrunner/main.cpp""", "legacy_document.json"),
    Project("regex-syntax", "rust", "download librust-regex-syntax-dev", """
        dpkg-deb -x ./*.deb .
        $COMPILE --edition 2021 --cap-lints allow --crate-type rlib --crate-name regex_syntax \\
            --cfg 'feature="std"' --cfg 'feature="unicode-case"' --cfg 'feature="unicode-perl"' \\
            --out-dir "$OUT" usr/share/cargo/registry/regex-syntax-*/src/lib.rs
        $COMPILE --edition 2021 --extern regex_syntax="$OUT/libregex_syntax.rlib" \\
            -o "$OUT/program" "$INPUTS/print_patterns.rs" """, "patterns.txt"),
]


def compilers_for(project: Project) -> Iterator[Compiler]:
    for compiler in COMPILERS:
        command = compiler.commands.get(project.language)
        if command and shutil.which(command):
            yield compiler
        elif command:
            print(f"LEFT OUT: {command} is missing; see `make toolchains`")


def apt_options(cache: Path) -> list[str]:
    """Has apt know of source packages, without changing the system's own lists."""
    apt = cache / "apt"
    options = [f"-oDir::Etc::sourcelist={apt}/sources.list", "-oDir::Etc::sourceparts=-",
               f"-oDir::State::lists={apt}/lists", f"-oDir::Cache={apt}"]
    if not list(apt.glob("lists/*Sources*")):
        (apt / "lists/partial").mkdir(parents=True, exist_ok=True)
        archives = subprocess.check_output(
            ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main",
             "Origin: Debian", "Identifier: Packages"], text=True)
        (apt / "sources.list").write_text("\n".join(sorted(set(archives.splitlines()))) + "\n")
        subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
    return options


def sources(cache: Path, project: Project) -> Path:
    directory = cache / project.name / "sources"
    if not (directory / "fetched").exists():
        directory.mkdir(parents=True, exist_ok=True)
        options = apt_options(cache) if project.fetch.startswith("source") else []
        subprocess.run(["apt-get", "-qq", *options, *project.fetch.split()], cwd=directory,
                       check=True)
        (directory / "fetched").touch()
    return directory


def build(cache: Path, project: Project, compiler: Compiler, name: str, flags: str) -> Path:
    """Returns the program, which is compiled only if it is not there yet."""
    out = cache / project.name / f"{compiler.name}-{name}"
    if not (out / "program").exists():
        out.mkdir(parents=True, exist_ok=True)
        variables = {"COMPILE": f"{compiler.commands[project.language]} -g {flags}",
                     "OUT": str(out), "INPUTS": str(INPUTS)}
        subprocess.run(["sh", "-ec", project.build], cwd=sources(cache, project),
                       env=os.environ | variables, check=True)
    return out / "program"
