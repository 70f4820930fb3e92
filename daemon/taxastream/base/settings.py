"""Settings are fields of frozen dataclasses. The command line makes an option, a variable and a key of each."""

import os
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from taxastream.base.errors import SettingError


@dataclass(frozen=True)
class Option:
    help: str
    short: str | None = None  # such as "-o"
    positional: bool = False
    metavar: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    private: bool = False  # never written down
    secret: bool = False  # private, and no option is made, since other users can read a command line


def setting(help: str, default: Any = MISSING, **option: Any) -> Any:
    """A field of type bool, int, float, str, Path or Literal, or `X | None`, or `tuple[X, ...]` of those."""
    details = Option(help, **option)
    return field(default=default, repr=not (details.private or details.secret), metadata={"option": details})


def as_json(*groups: Any) -> Mapping[str, Any]:
    """The settings that may be written down."""

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return [plain(item) for item in value]
        return str(value) if isinstance(value, Path) else value

    return {each.name: plain(getattr(group, each.name)) for group in groups for each in fields(group) if each.repr}


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings:
    library: Path | None = setting("the reference library (default: the one that ships)", None, metavar="LIB")
    model: Path | None = setting("the model's folder (default: the one that ships)", None, metavar="DIR")
    device: Literal["auto", "cpu", "cuda"] = setting("where the model runs", "auto")
    threads: int = setting("how many cores to use", _cores(), minimum=1, maximum=1024)


@dataclass(frozen=True, kw_only=True)
class SheetSettings:
    samples: tuple[Path, ...] = setting(
        "a sheet of samples, tags or primers, as CSV, TSV or XLSX; give it again for each further sheet",
        (),
        metavar="SHEET",
    )


@dataclass(frozen=True, kw_only=True)
class OutSettings:
    out: Path = setting("the folder for the results; a used one is resumed", short="-o", metavar="OUT")
    calls_only: bool = setting("write reads.tsv and summary.json, and skip the survey", False)


@dataclass(frozen=True, kw_only=True)
class FollowSettings:
    settle: float = setting(
        "how long an ended run must be unchanged; six times as long if files are missing or unfinished",
        10.0,
        metavar="SECONDS",
        minimum=0,
    )
    idle_limit: float | None = setting(
        "take the run as ended when nothing has changed for this long", None, metavar="SECONDS", minimum=0
    )


@dataclass(frozen=True, kw_only=True)
class SurveySettings:
    watchlist: Path | None = setting("a list of taxa to alert on, as text, CSV, TSV or XLSX", None, metavar="FILE")
    webhook: str | None = setting("post each alert's JSON here", None, metavar="URL", private=True)
    slack: str | None = setting("post each alert to this incoming webhook", None, metavar="URL", private=True)
    alertmanager: str | None = setting("send each alert to this Alertmanager", None, metavar="URL", private=True)


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    port: int | None = setting("serve the page, the API and /metrics on this port", None, minimum=0, maximum=65535)
    host: str = setting("the address to serve on; any but loopback needs a token", "127.0.0.1", metavar="ADDRESS")
    token: str = setting("the bearer token that the server asks for", "", secret=True)


Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


@dataclass(frozen=True, kw_only=True)
class BrokerSettings:
    broker: str = setting("the Kafka broker, or several with commas between them", metavar="HOST:PORT")
    prefix: str = setting("what the names of the topics and consumer groups start with", "taxastream", metavar="NAME")
    partitions: int = setting("how many partitions to give a topic that is missing", 12, minimum=1, maximum=1000)
    connect_timeout: float = setting("how long to try the broker at the start", 20.0, metavar="SECONDS", minimum=1)
    tls: bool = setting("encrypt the connection to the broker; the other TLS and SASL settings imply it", False)
    tls_ca: Path | None = setting("the authority that signed the broker's certificate", None, metavar="PEM")
    tls_certificate: Path | None = setting("this client's certificate and key, in one file", None, metavar="PEM")
    sasl_user: str = setting("the user to log in as, with the password in TAXASTREAM_SASL_PASSWORD", "", metavar="NAME")
    sasl_password: str = setting("the user's password", "", secret=True)
    sasl_mechanism: Mechanism = setting("how to log in", "SCRAM-SHA-512")


@dataclass(frozen=True, kw_only=True)
class FeedSettings:
    path: tuple[Path, ...] = setting("files or folders of reads, or - for standard input", positional=True)
    run: str = setting("the run that the reads belong to (default: MinKNOW's name for its folder)", "", metavar="NAME")
    follow: bool | None = setting("follow the folder until its run has ended (default: if it is being written)", None)
    compression: Literal["none", "lz4", "gzip"] = setting("spend time to save network and disk", "none")


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    role: Literal["all", "classify", "survey"] = setting("turn reads into calls, calls into results, or both", "all")
    out: Path | None = setting("the folder for the results; a used one is resumed", None, short="-o", metavar="OUT")
    calls_only: bool = setting("write reads.tsv and summary.json, and skip the survey", False)
    exit: bool = setting("stop once everything on the topics is done", False)
    close_after: float = setting(
        "how long a run may be without reads before it leaves memory", 600.0, metavar="SECONDS", minimum=1
    )
    stall_limit: float = setting(
        "how long the worker may make no progress before /healthz fails", 60.0, metavar="SECONDS", minimum=3
    )
    log_format: Literal["text", "json"] = setting("the form of the log on standard error", "text")

    def __post_init__(self) -> None:
        if self.out is None and self.role != "classify":
            raise SettingError("-o is required, except with --role classify")
