"""A configuration that a pool does not have yet: another file, or its own with overrides."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.config.load import environ_with, load_config
from negotiator.errors import NegotiatorError
from negotiator.pools.source import Source


def proposed_configuration(
    source: Source, path: Path | None, overrides: Mapping[str, str], allow_commands: bool
) -> Configuration:
    """Return the configuration in `path`, or else the pool's own, with the overrides on top."""
    present, variables = source.configuration(), source.variables()

    def load(file: Path | None, extra: Mapping[str, str]) -> Configuration:
        loaded = load_config(
            file,
            allow_commands=allow_commands,
            environ=os.environ if variables is None else environ_with(variables),
            overrides={**source.overrides(), **extra},
            default_rules=source.default_rules,
            version=present.pool_version,
        )
        return source.adapted(loaded)

    if path or not overrides:
        return load(path, overrides) if path else present
    # An override may be of a macro that only the file has, so use that unless it has changed.
    try:
        if not changes(present, load(present.path, {})):
            return load(present.path, overrides)
    except NegotiatorError:
        pass
    with TemporaryDirectory() as folder:
        return load(write_config(present, Path(folder)), overrides)
