"""The settings of the commands that talk to Kafka."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from taxastream.base.errors import SettingError
from taxastream.base.settings import setting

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
