"""Everything that one load of the configuration gave, typed and checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from negotiator.config.coverage import ignored_settings, misspellings
from negotiator.config.declarations import NO_DECLARATIONS, Declarations
from negotiator.config.defaults import BuiltIns
from negotiator.config.job_limit_reader import pool_job_limits
from negotiator.config.knobs import Knobs
from negotiator.config.macros import Macros, literal
from negotiator.config.policy_knobs import DOMINANT, read_policy
from negotiator.config.schedd_knobs import MAX_JOBS_RUNNING
from negotiator.config.settings import (
    HTCondorSettings,
    MachineSettings,
    ServiceSettings,
    read_htcondor,
    read_machine,
    read_service,
)
from negotiator.config.site_reader import read_site, require_hosts
from negotiator.errors import NegotiatorError
from negotiator.policy.policy import Policy
from negotiator.policy.rules import STRICT, Rules
from negotiator.policy.site import Backfill
from negotiator.policy.version import Version

_RULES_KNOB = "NEGOTIATOR_RULES"
_RESERVATIONS_KNOB = "NEGOTIATOR_RESERVATIONS"


@dataclass(frozen=True, slots=True, eq=False)
class Configuration:
    """The policy and the other settings of one load, with the knobs that they came from."""

    path: Path | None
    policy: Policy
    service: ServiceSettings
    htcondor: HTCondorSettings
    #: A site's rules for its startds may be beyond us. That stops only those who need them.
    _machine: MachineSettings | NegotiatorError
    #: The expanded text of the knobs behind the values above, where the site set them.
    settings: Mapping[str, str]
    #: The sections of `pool.yaml` that are not knobs.
    declarations: Declarations
    knobs: Knobs
    warnings: tuple[str, ...]
    #: The pool's release of HTCondor, if known. It is among the `settings`, as CONDOR_VERSION.
    pool_version: Version | None

    @classmethod
    def of(
        cls,
        knobs: Knobs,
        declarations: Declarations = NO_DECLARATIONS,
        path: Path | None = None,
        default_rules: Rules = STRICT,
    ) -> "Configuration":
        """Read and check the knobs and declarations.

        An error in the machine's settings is kept, and raised only when `machine` is read.
        """
        machine: MachineSettings | NegotiatorError
        try:
            machine = read_machine(knobs)
        except NegotiatorError as error:
            machine = error
        usable = machine if isinstance(machine, MachineSettings) else None
        base = Policy(default_rules, job_limits=pool_job_limits(knobs))
        site = read_site(declarations, base, usable, knobs.warnings)
        if "backfill" not in declarations.sections and knobs.text(_RESERVATIONS_KNOB):
            site = replace(site, backfill=Backfill(knobs.integer(_RESERVATIONS_KNOB, 0)))
        policy = read_policy(knobs, site)
        service, htcondor = read_service(knobs), read_htcondor(knobs)
        version = knobs.pool_version()
        for name, meant in misspellings(knobs):
            knobs.warn(name, f"nothing reads it (did you mean {meant}?)")
        settings = {
            name: text for name, text in knobs.consulted.items() if name.upper() != _RULES_KNOB
        }
        settings[_RULES_KNOB] = policy.rules.name
        warnings = tuple(dict.fromkeys(knobs.warnings))
        return cls(
            path,
            policy,
            service,
            htcondor,
            machine,
            settings,
            declarations,
            knobs,
            warnings,
            version,
        )

    @property
    def machine(self) -> MachineSettings:
        """The slot that this machine offers. Raises if its settings are bad."""
        if isinstance(self._machine, NegotiatorError):
            raise self._machine
        return self._machine

    @property
    def ignored(self) -> dict[str, str]:
        """Why each setting that one might expect to count does not."""
        return ignored_settings(self.knobs)

    def get(self, knob: str) -> str | None:
        """Return a knob's expanded text, or None if it is unset or empty."""
        return self.knobs.macros.get(knob)

    def for_gpus(self) -> "Configuration":
        """Add the default of a machine with GPUs: they count in shares."""
        if self.policy.rules is not STRICT:
            return self
        return self._with_defaults({"SLOT_WEIGHT": DOMINANT})

    def for_unix_users(self) -> "Configuration":
        """Add the default of a pool that knows who each user is: caps go by the user."""
        return self._with_defaults({"NEGOTIATOR_CAPS_BY_USER": "true"})

    def as_schedd(self) -> "Configuration":
        """Add `MAX_JOBS_RUNNING` to the limits, for a pool that is its own schedd."""
        sections = self.declarations.sections
        limits = {
            n: each for n, each in sections.get("limits", {}).items() if n != MAX_JOBS_RUNNING
        }
        if (most := self.machine.schedd.caps.get(MAX_JOBS_RUNNING)) is not None:
            limits[MAX_JOBS_RUNNING] = {"jobs": most}
        if limits == sections.get("limits", {}):
            return self
        declarations = replace(self.declarations, sections=sections | {"limits": limits})
        return self.of(self.knobs, declarations, self.path, self.policy.rules)

    def _with_defaults(self, defaults: Mapping[str, str]) -> "Configuration":
        for knob, text in defaults.items():
            if not self.knobs.is_set(knob):
                self.knobs.macros.define(knob, text)
        return self.of(self.knobs, self.declarations, self.path, self.policy.rules)

    def require_hosts(self, names: Collection[str]) -> None:
        """Refuse a limit on a host that is not among `names`, for a pool that declares none."""
        require_hosts(self.declarations, self.policy, names)

    def to_json(self) -> dict[str, Any]:
        """Return what `from_json` needs. Knobs that nothing here acts on are left out."""
        return {
            "path": str(self.path) if self.path else None,
            "settings": dict(self.settings),
            "declarations": self.declarations.sections,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Configuration":
        """Rebuild a configuration from what `to_json` returned, without reading a file."""
        macros = Macros(BuiltIns(), environ={})
        for name, text in stored["settings"].items():
            macros.define(name, literal(text))
        path = Path(stored["path"]) if stored["path"] else None
        return cls.of(Knobs(macros, []), Declarations(stored["declarations"]), path)
