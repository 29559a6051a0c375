"""Finds the files on which a user's code depends, and their digests.

Imports are read from the source, so that one inside a function counts even before it runs. Files
that the code opens or executes are seen as it does so, through an audit hook.
"""

import ast
import hashlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

# Chunk files record the versions of these, which may change between commands.
_PLATFORM = {"jaxbandits", "jax", "jaxlib", "numpy", "scipy", "chex", *sys.stdlib_module_names}
_NOT_THE_USERS = (
    Path(__file__).resolve().parents[1],
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path("/proc"),
    Path("/sys"),
)
_IMPORTS_BY_NAME = {"import_module", "__import__"}

_watching: ContextVar["Sources | None"] = ContextVar("watching", default=None)


class Sources:
    """The user's files, each with its SHA-256 as it was when first met."""

    def __init__(self) -> None:
        self._digests: dict[Path, str] = {}
        self._seen_using: defaultdict[Path, set[Path]] = defaultdict(set)
        self._executed: set[Path] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the files that the user's code opens or executes meanwhile, in this thread."""
        _install_hook()
        token = _watching.set(self)
        try:
            yield
        finally:
            _watching.reset(token)

    def digest(self, path: Path) -> str:
        """That of a file, or of all the code in the folder of an installed package."""
        if path not in self._digests:
            code = [file for end in (".py", *EXTENSION_SUFFIXES) for file in path.rglob(f"*{end}")]
            self._digests[path] = _joint(map(_sha256, set(code) if path.is_dir() else [path]))
        return self._digests[path]

    def digests(self, roots: Iterable[Path]) -> dict[str, str]:
        """Those of `roots` and of all that they use, by names that survive a move."""
        found: dict[Path, str] = {}
        for root in sorted(roots):
            waiting = [root]
            while waiting:
                if (path := waiting.pop()) not in found:
                    is_near = path.is_relative_to(root.parent) and not _is_installed(path)
                    found[path] = path.relative_to(root.parent).as_posix() if is_near else path.name
                    waiting += [*self._seen_using[path], *self._imported_by(path)]
        by_name = defaultdict(list)
        for path, name in found.items():
            by_name[name].append(self.digest(path))
        return {name: _joint(by_name[name]) for name in sorted(by_name)}

    def note(self, path: Path, executed: bool) -> None:
        """Record a file that is about to be read, if it is the user's code that asks for it."""
        if _is_installed(path) or not path.is_file():
            return
        for frame, _ in traceback.walk_stack(sys._getframe()):
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if not executed and package in ("importlib", "_frozen_importlib_external", "jax"):
                return  # Bytecode, a library's settings, or JAX's cache.
            asker = Path(frame.f_code.co_filename).resolve()
            if asker.is_file() and not _is_installed(asker):
                self._seen_using[asker].add(path)
                break
        self._executed |= {path} if executed else set()
        self.digest(path)

    def _imported_by(self, path: Path) -> Iterator[Path]:
        if _is_installed(path) or (path.suffix != ".py" and path not in self._executed):
            return
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            return  # It cannot run either.
        for node in ast.walk(tree):
            match node:
                case ast.Import(names=names):
                    for alias in names:
                        yield from _module_files(alias.name)
                case ast.ImportFrom(module=module, names=names, level=level):
                    for alias in names:
                        name = f"{module}.{alias.name}" if module else alias.name
                        if level:
                            yield from _files_below(path.parents[level - 1 : level], name)
                        else:
                            yield from _module_files(name)
                case ast.Name(id=name) | ast.Attribute(attr=name) if name in _IMPORTS_BY_NAME:
                    yield from self._executed  # Another plugin may have imported it first.


def _module_files(name: str) -> Iterator[Path]:
    """What importing `name` would run. Nothing is imported."""
    top, _, rest = name.partition(".")
    spec = None
    with suppress(ImportError, ValueError):
        spec = None if top in _PLATFORM else importlib.util.find_spec(top)
    if spec is None:
        return
    folders = [Path(folder).resolve() for folder in spec.submodule_search_locations or ()]
    if spec.origin and Path(spec.origin).is_file():
        yield Path(spec.origin).resolve()
    yield from filter(_is_installed, folders)
    yield from _files_below([folder for folder in folders if not _is_installed(folder)], rest)


def _files_below(folders: Iterable[Path], name: str) -> Iterator[Path]:
    for folder in folders:
        for part in filter(None, name.split(".")):
            files = [folder / f"{part}{end}" for end in (".py", *EXTENSION_SUFFIXES)]
            folder /= part
            yield from (
                file.resolve() for file in (*files, folder / "__init__.py") if file.is_file()
            )


def _is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or any(map(path.is_relative_to, _NOT_THE_USERS))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _joint(digests: Iterable[str]) -> str:
    ordered = sorted(digests)
    return ordered[0] if len(ordered) == 1 else hashlib.sha256(str(ordered).encode()).hexdigest()


@cache  # An audit hook cannot be removed, so there is only one.
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "exec") or (sources := _watching.get()) is None:
            return
        name = getattr(arguments[0], "co_filename", arguments[0])
        only_writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC)
        if isinstance(name, str | bytes | os.PathLike) and not only_writes:
            token = _watching.set(None)  # Taking the digest opens the file too.
            try:
                with suppress(OSError, ValueError):  # The caller meets the same fault.
                    sources.note(Path(os.fsdecode(name)).resolve(), executed=event == "exec")
            finally:
                _watching.reset(token)

    sys.addaudithook(hook)
