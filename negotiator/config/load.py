"""Loading a configuration. Each of these wins over those before it:

the main file, `LOCAL_CONFIG_DIR`, `LOCAL_CONFIG_FILE`, the `settings` and `groups` of `pool.yaml`,
(the main file, or the one that `NEGOTIATOR_POOL_FILE` names), `_CONDOR_` variables, persistent
settings, runtime settings, and the command line.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType

from negotiator.config.conditions import holds
from negotiator.config.configuration import Configuration
from negotiator.config.constants import excerpt, split_list
from negotiator.config.declarations import NO_DECLARATIONS, Declarations
from negotiator.config.defaults import FACTS, BuiltIns
from negotiator.config.dynamic import DynamicSettings
from negotiator.config.folders import file_names
from negotiator.config.knobs import Knobs
from negotiator.config.macros import Macros
from negotiator.config.reader import KNOB_NAME, ConfigReader
from negotiator.errors import Location, NegotiatorError
from negotiator.policy.rules import STRICT, Rules
from negotiator.policy.version import Version

SUBSYSTEM = "NEGOTIATOR"
#: How the location of a setting from the environment begins.
VARIABLE_SOURCE = "the variable"
#: In HTCondor's configuration, it names a `pool.yaml` to read on top.
POOL_FILE_KNOB = "NEGOTIATOR_POOL_FILE"

_NO_OVERRIDES: Mapping[str, str] = MappingProxyType({})
_ENVIRONMENT_PREFIX = "_condor_"
_VERSION_KNOB = "CONDOR_VERSION"
_AUTO_USE = re.compile(r"AUTO_USE_([a-z]+)_(.+)", re.IGNORECASE)


def load_config(
    path: Path | None,
    *,
    allow_commands: bool = False,
    environ: Mapping[str, str] = os.environ,
    overrides: Mapping[str, str] = _NO_OVERRIDES,
    local_name: str | None = None,
    default_rules: Rules = STRICT,
    directory: Path | None = None,
    version: Version | None = None,
    asks_htcondor: bool = False,
    dynamic: DynamicSettings | None = None,
) -> Configuration:
    """Read and check a `pool.yaml` or an HTCondor configuration, or the defaults for None.

    Relative paths in HTCondor's syntax start from `directory`, or else the working folder.
    The pool's release is CONDOR_VERSION if that is set, else `version`, else the one installed
    under the files' RELEASE_DIR. With `asks_htcondor`, the templates are those of the installed
    HTCondor, whose `condor_config_val` is run. A daemon passes the same `dynamic` each time.
    """
    knobs, declarations = read_knobs(
        path,
        allow_commands=allow_commands,
        environ=environ,
        overrides=overrides,
        local_name=local_name,
        directory=directory,
        version=version,
        asks_htcondor=asks_htcondor,
        dynamic=dynamic,
    )
    return Configuration.of(knobs, declarations, path, default_rules)


def read_knobs(
    path: Path | None,
    *,
    allow_commands: bool = False,
    environ: Mapping[str, str] = os.environ,
    overrides: Mapping[str, str] = _NO_OVERRIDES,
    local_name: str | None = None,
    directory: Path | None = None,
    version: Version | None = None,
    asks_htcondor: bool = False,
    dynamic: DynamicSettings | None = None,
) -> tuple[Knobs, Declarations]:
    """Read the files as `load_config` does, without checking any knob's value."""
    given = {name.upper(): text for name, text in overrides.items()}.get(_VERSION_KNOB, "")
    version = Version.parse(given) or version
    built_ins = BuiltIns(
        localname=local_name or SUBSYSTEM,
        config_root=str(path.absolute().parent) if path else "",
        **({"condor_version": str(version)} if version else {}),
    )
    macros = Macros(built_ins, environ, [local_name, SUBSYSTEM] if local_name else [SUBSYSTEM])
    built_ins.watch(macros)
    reader = ConfigReader(
        macros,
        allow_commands=allow_commands,
        asks_htcondor=asks_htcondor,
        directory=directory or Path(),
    )
    knobs = Knobs(macros, reader.warnings)
    declarations, named = NO_DECLARATIONS, None
    if path and is_pool_file(path):
        declarations = _read_pool_file(path, reader, knobs, is_main=True)
    elif path:
        reader.read_file(path)
        _read_local_sources(reader, knobs)
        if named := knobs.text(POOL_FILE_KNOB):
            declarations = _read_pool_file(reader.directory / named, reader, knobs, is_main=False)
    for variable, text in environ.items():
        if (name := knob_of_variable(variable)) is not None:
            macros.define(name, text.lstrip(), Location(f"{VARIABLE_SOURCE} {variable}"))
    (dynamic or DynamicSettings()).read_into(reader, knobs)
    for name, text in overrides.items():
        macros.override(name, text, Location("the command line"))
    if not knobs.is_set(_VERSION_KNOB) and (version := version or built_ins.installed_version()):
        macros.define(_VERSION_KNOB, str(version), Location("the pool's HTCondor"))
    if knobs.text(POOL_FILE_KNOB) != named:
        knobs.warn(POOL_FILE_KNOB, "it counts only in the files of HTCondor's configuration")
    _restore_facts(knobs)
    _use_automatic_templates(reader, knobs)
    knobs.consulted.clear()
    return knobs, declarations


def is_pool_file(path: Path) -> bool:
    """Return whether a file is read as a `pool.yaml`, and not in HTCondor's syntax."""
    return path.suffix.lower() in (".yaml", ".yml")


def knob_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that set knobs."""
    return {name: text for name, text in environ.items() if knob_of_variable(name) is not None}


def knob_of_variable(name: str) -> str | None:
    """Return the knob that an environment variable of this name sets, if any."""
    is_knob = name.lower().startswith(_ENVIRONMENT_PREFIX)
    return name[len(_ENVIRONMENT_PREFIX) :] if is_knob else None


def environ_with(variables: Mapping[str, str]) -> dict[str, str]:
    """Return our environment, with another process's variables in place of those that set knobs."""
    others = {name: text for name, text in os.environ.items() if knob_of_variable(name) is None}
    return others | dict(variables)


def parse_overrides(assignments: Iterable[str], rules: str | None = None) -> dict[str, str]:
    """Return the overrides for options such as `--set KNOB=VALUE` and `--rules`."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not KNOB_NAME.fullmatch(name.strip()):
            raise NegotiatorError(f"--set needs KNOB=VALUE, but got {excerpt(assignment)}")
        overrides[name.strip()] = text.strip()
    return overrides | {"NEGOTIATOR_RULES": rules} if rules else overrides


def _read_pool_file(
    path: Path, reader: ConfigReader, knobs: Knobs, *, is_main: bool
) -> Declarations:
    from negotiator.config.pool_file import PoolFile

    pool_file = PoolFile(path)
    if pool_file.include:
        reader.directory = path.parent
        reader.include(pool_file.include, pool_file.declarations.location("include"))
        if is_main:
            _read_local_sources(reader, knobs)
    pool_file.define_knobs(knobs)
    return pool_file.declarations


def _read_local_sources(reader: ConfigReader, knobs: Knobs) -> None:
    folders = knobs.words("LOCAL_CONFIG_DIR")
    _read_folders(folders, reader, knobs)
    _read_local_files(reader, knobs)
    if (later_folders := knobs.words("LOCAL_CONFIG_DIR")) != folders:
        _read_folders(later_folders, reader, knobs)


def _read_folders(folders: list[str], reader: ConfigReader, knobs: Knobs) -> None:
    location = knobs.location("LOCAL_CONFIG_DIR")
    for folder in folders:
        try:
            names = file_names(reader.directory / folder, knobs)
        except (FileNotFoundError, NotADirectoryError):
            reader.warn(f"LOCAL_CONFIG_DIR: there is no folder {folder}", location)
            continue
        except (OSError, ValueError) as error:
            raise NegotiatorError(f"LOCAL_CONFIG_DIR: {error}", location) from None
        for name in names:
            reader.include(f"{folder}/{name}", location, required=_local_files_required(knobs))


def _read_local_files(reader: ConfigReader, knobs: Knobs) -> None:
    """Read each source of LOCAL_CONFIG_FILE. Any of them may set a new list."""
    knob, required = "LOCAL_CONFIG_FILE", _local_files_required(knobs)
    listed: str | None = None
    waiting: list[str] = []
    done: set[str] = set()
    while True:
        if (text := knobs.text(knob)) and text != listed:
            sources = [text] if text.endswith("|") else split_list(text)
            listed, waiting = text, [source for source in reversed(sources) if source not in done]
        if not waiting:
            return
        done.add(waiting[-1])
        reader.include(waiting.pop(), knobs.location(knob), required=required)


def _local_files_required(knobs: Knobs) -> bool:
    knob = "REQUIRE_LOCAL_CONFIG_FILE"
    # HTCondor reads this knob by its first letter where it can.
    initial = (knobs.text(knob) or "t")[0].lower()
    return initial == "t" or (initial != "f" and knobs.flag(knob, True))


def _restore_facts(knobs: Knobs) -> None:
    """Undo assignments to what HTCondor works out for itself once it has read the files."""
    definitions = knobs.macros.definitions
    for name in FACTS:
        if name in definitions:
            knobs.warn(name, "it is detected, and cannot be set")
            del definitions[name]
    for name in ("uid_domain", "filesystem_domain"):
        if name in definitions and not knobs.macros.get(name):
            del definitions[name]


def _use_automatic_templates(reader: ConfigReader, knobs: Knobs) -> None:
    """Apply each `AUTO_USE_<category>_<template> = condition` that holds, as a last `use`."""
    for name in sorted(knobs.names("AUTO_USE_"), key=str.lower):
        found, condition = _AUTO_USE.fullmatch(name), knobs.text(name)
        location = knobs.location(name)
        if found and condition and holds(condition, knobs.macros, reader.templates, location):
            reader.use(found[1], found[2], location)
