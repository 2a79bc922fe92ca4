"""What a pool was last started with, so that a restart loses none of it unremarked."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from negotiator.config.load import knob_variables
from negotiator.errors import Location, NegotiatorError
from negotiator.service.local.home import HTTP_KNOB, Home, Options
from negotiator.store.database import Store

_KEY = "last_start"
#: A store of 0.1.0 has only this: the file that was read, whether or not `--config` named it.
_FILE_KEY = "configuration"


class LastStart(NamedTuple):
    """The configuration of a pool's last start."""

    #: The file that was read, and whether `--config` named it.
    file: str | None = None
    is_named: bool = False
    #: The user who owned that file.
    owner: int | None = None
    #: The settings and variables that were put on top of it.
    extras: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Options, file: Path | None) -> Self:
        """Return the record of this process's start, in which it has read `file`."""
        extras = (*options.overrides, *knob_variables(os.environ))
        if not file:
            return cls(extras=extras)
        return cls(str(file), bool(options.config), file.stat().st_uid, extras)

    @classmethod
    def load(cls, store: Store, home: Home) -> Self:
        """Return the record that is in the store of a home."""

        def from_fields(fields: dict[str, Any]) -> "LastStart":
            stored = cls(**fields)
            return stored._replace(
                file=stored.file and os.fspath(stored.file), extras=tuple(stored.extras)
            )

        def from_file(file: str | None) -> "LastStart":
            return cls(file, bool(file and Path(file) not in home.configuration_files))

        found: Self = store.get(_KEY, read=from_fields) or store.get(_FILE_KEY, cls(), from_file)
        return found

    def save(self, store: Store) -> None:
        """Replace the record in the store."""
        store.put(_KEY, self._asdict())

    def resumed(self, options: Options) -> Options:
        """Return the options with the last `--config`, unless they replace or forget it."""
        if options.config or options.forget_config or not (self.file and self.is_named):
            return options
        path = Path(self.file)
        try:
            # Its `include command` lines would run as us, and anyone can reuse a name in /tmp.
            if path.stat().st_uid in (self.owner, 0, os.geteuid()):
                return options._replace(config=path)
            fault = "it belongs to another user"
        except OSError as error:
            fault = f"it cannot be read ({error.strerror})"
        raise NegotiatorError(
            f"this pool last ran with this file, but {fault}; name the configuration with "
            "--config, or start without it with --forget-config",
            Location(self.file),
        )

    def remarks(self, given: Options, present: "LastStart") -> list[str]:
        """Say what the present start has taken over from this one, and what it has lost."""
        said = []
        if present.is_named and not given.config:
            said.append(
                f"using {present.file}, as at the last start; --config names another file, "
                "and --forget-config drops it"
            )
        elif self.file and not (present.file or given.forget_config):
            said.append(f"this pool last ran with {self.file}, and now has no configuration")
        if lost := [name for name in self.extras if name not in present.extras]:
            names = ", ".join("--http" if name == HTTP_KNOB else name for name in lost)
            said.append(f"this start lacks {names}, which the last one had")
        return said
