"""The way to the broker, and the five topics on it."""

import logging
import re
import ssl
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError

from taxastream.base.errors import SettingError, TaxastreamError
from taxastream.base.settings import BrokerSettings

TOPICS = ("reads", "calls", "samples", "alerts", "rejected")
MAX_MESSAGE_BYTES = 32 << 20


class Topic(NamedTuple):
    name: str
    id: str  # changes when the topic is deleted and made again, and its offsets start over
    partitions: int


class _Causes(logging.Handler):
    """Why the last try at a connection failed. kafka-python only logs that, and then says that it timed out."""

    last: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for each in record.args or ():
            if isinstance(each, Exception) and not isinstance(each, KafkaTimeoutError):
                self.last = each


logging.getLogger("kafka").propagate = False  # it has a NullHandler of its own


@dataclass(frozen=True)
class Broker:
    settings: BrokerSettings
    servers: list[str]
    tls: ssl.SSLContext | None
    topics: dict[str, Topic]  # by the names in TOPICS

    @classmethod
    def connect(cls, settings: BrokerSettings, *, create: bool = True) -> Self:
        """Reach the broker and make the topics that it lacks, or say what is in the way."""
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", settings.prefix):
            raise SettingError(f"--prefix may hold up to 200 letters, digits and . _ - but is {settings.prefix!r}")
        if bool(settings.sasl_user) != bool(settings.sasl_password):
            raise SettingError("--sasl-user and TAXASTREAM_SASL_PASSWORD go together")
        broker = cls(settings, [_server(text) for text in settings.broker.split(",")], _tls(settings), {})
        logging.getLogger("kafka").addHandler(causes := _Causes(logging.WARNING))
        try:
            with closing(KafkaAdminClient(**broker.client_options())) as admin:
                broker._find_topics(admin, create)
        except (KafkaError, OSError) as error:
            way, cause = "over TLS" if broker.tls else "without TLS", str(causes.last or error)
            if settings.sasl_user and "disconnected" in cause:
                cause += " (the broker hangs up on a wrong user, password or --sasl-mechanism)"
            raise TaxastreamError(f"can't use the broker at {settings.broker} {way}: {cause}") from error
        finally:
            logging.getLogger("kafka").removeHandler(causes)
        return broker

    def client_options(self) -> dict[str, Any]:
        """For the clients of kafka-python."""
        settings = self.settings
        options = {
            "bootstrap_servers": self.servers,
            "bootstrap_timeout_ms": int(settings.connect_timeout * 1000),
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": "SSL" if self.tls else "PLAINTEXT",
            "ssl_context": self.tls,
        }
        if settings.sasl_user:
            options |= {
                "security_protocol": "SASL_SSL",
                "sasl_mechanism": settings.sasl_mechanism,
                "sasl_plain_username": settings.sasl_user,
                "sasl_plain_password": settings.sasl_password,
            }
        return options

    def _find_topics(self, admin: KafkaAdminClient, create: bool) -> None:
        names = {f"{self.settings.prefix}.{topic}": topic for topic in TOPICS}
        shape = {"num_partitions": self.settings.partitions, "configs": {"max.message.bytes": str(MAX_MESSAGE_BYTES)}}
        present = set(names).intersection(admin.list_topics())
        if create:
            for name in names.keys() - present:
                try:
                    admin.create_topics({name: shape})
                except TopicAlreadyExistsError:
                    continue  # another client was quicker
            admin.wait_for_topics(list(present := set(names)))
        for found in admin.describe_topics(list(present)) if present else ():
            self.topics[names[found["name"]]] = Topic(found["name"], str(found["topic_id"]), len(found["partitions"]))


def _server(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", text.strip())
    if not match or not 0 < int(match[2] or 9092) < 65536:
        raise SettingError("--broker must be HOST:PORT, or several of those with commas between them")
    return f"{match[1]}:{match[2] or 9092}"


def _tls(settings: BrokerSettings) -> ssl.SSLContext | None:
    """A login implies TLS, so no setting sends a password in clear."""
    if not (settings.tls or settings.tls_ca or settings.tls_certificate or settings.sasl_user):
        return None
    path = settings.tls_ca
    try:
        context = ssl.create_default_context(cafile=path)
        if path := settings.tls_certificate:
            context.load_cert_chain(path)
    except OSError as error:
        raise SettingError(f"{path}: not a PEM file that can be used: {error.strerror}") from error
    return context
