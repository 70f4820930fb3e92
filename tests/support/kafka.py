"""A real Apache Kafka broker, and workers on it."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import closing, contextmanager

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from support.needs import PROJECT, require
from support.runs import COMMAND, taxastream, wait_for
from taxastream.base.settings import BrokerSettings
from taxastream.kafka.broker import MAX_MESSAGE_BYTES, Broker

USER, PASSWORD = "lab", "pond-dipping-7"

_ports = itertools.count(10_000 + os.getpid() % 18 * 100 + 2000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))


def free_port():
    """Below the ephemeral ports, so that no client takes it while its server restarts."""
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise AssertionError


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def get(url, token=None):
    """The status and the text, or (None, "") while nothing listens."""
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


class LocalKafka:
    """deploy/local-kafka. With `secure` it also has a port for TLS with client certificates, and one for SASL."""

    def __init__(self, folder, secure=False):
        for program in ("java", "mvn", *["openssl"] * secure):
            require(shutil.which(program), f"{program} is missing")
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._env = {**os.environ, "LOCAL_KAFKA_DATA": str(folder / "data"), "LOCAL_KAFKA_HEAP": "384m"}
        self._prefixes = (f"test{number}" for number in itertools.count())
        if secure:
            self._secure()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "broker.log"
        with log.open("a") as file:
            command = [PROJECT / "deploy/local-kafka", str(self.port)]
            self.process = subprocess.Popen(command, env=self._env, stdout=file, stderr=file)
        wait_for(lambda: self.process.poll() is not None or listening(self.port), 600)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address, request_timeout_ms=60_000))

    @contextmanager
    def topics(self, folder, partitions=4):
        """Topics of their own. The workers on them end with the block."""
        topics = Topics(
            self, BrokerSettings(broker=self.address, prefix=next(self._prefixes), partitions=partitions), folder
        )
        try:
            yield topics
        finally:
            for worker in topics.workers:
                worker.kill()

    def _secure(self):
        self.certificate, self.identity, key = (self.folder / name for name in ("ca.pem", "identity.pem", "key.pem"))
        making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*making.split(), "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        self.identity.write_text(key.read_text() + self.certificate.read_text())
        self.tls_address, self.sasl_address, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
        listeners = f"PLAINTEXT://{self.address},SSL://{self.tls_address},SASL_SSL://{self.sasl_address}"
        login = "listener.name.sasl_ssl.{}.sasl.jaas.config=org.apache.kafka.common.security.{} required {};"
        properties = [
            f"controller.quorum.voters=1@{controller}",
            f"listeners={listeners},CONTROLLER://{controller}",
            f"advertised.listeners={listeners}",
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={self.identity}",
            "ssl.truststore.type=PEM",
            f"ssl.truststore.location={self.certificate}",
            "ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            login.format("plain", "plain.PlainLoginModule", f'user_{USER}="{PASSWORD}"'),
            login.format("scram-sha-256", "scram.ScramLoginModule", ""),
            login.format("scram-sha-512", "scram.ScramLoginModule", ""),
        ]
        (self.folder / "secure.properties").write_text("\n".join(properties) + "\n")
        self._env["LOCAL_KAFKA_CONFIG"] = str(self.folder / "secure.properties")


class Topics:
    def __init__(self, kafka, settings, folder):
        self.kafka, self.folder, self.workers = kafka, folder, []
        self.broker = Broker.connect(settings)
        self.options = ["--broker", settings.broker, "--prefix", settings.prefix, "--connect-timeout", "120"]

    def name(self, topic):
        return self.broker.topics[topic].name

    def feed(self, *arguments, status=0, **options):
        result = taxastream("feed", *self.options, *arguments, timeout=600, **options)
        assert result.returncode == status, result.stderr
        return result.stderr

    def worker(self, *arguments, env=None):
        self.workers.append(Worker([*self.options, *arguments], self.folder / f"worker{len(self.workers)}.log", env))
        return self.workers[-1]

    def work(self, *arguments, status=0, env=None):
        """Run a worker until all is done, and give its log."""
        return self.worker("--exit", *arguments, env=env).wait(status)

    def producer(self, **options):
        return closing(
            KafkaProducer(bootstrap_servers=self.kafka.address, max_request_size=MAX_MESSAGE_BYTES, **options)
        )

    def send(self, *messages, topic="reads", partition=0):
        """Each is a key, a value and perhaps a dict of headers."""
        with self.producer() as producer:
            for key, value, *headers in messages:
                producer.send(self.name(topic), value, key, list(dict(*headers).items()), partition).get(60)

    def consumer(self, topic):
        consumer = KafkaConsumer(
            bootstrap_servers=self.kafka.address, auto_offset_reset="earliest", fetch_max_wait_ms=50
        )
        consumer.assign(
            [TopicPartition(self.name(topic), each) for each in range(self.broker.topics[topic].partitions)]
        )
        return closing(consumer)

    def messages(self, topic):
        with self.consumer(topic) as consumer:
            ends, found = consumer.end_offsets(list(consumer.assignment())), []
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                found += itertools.chain(*consumer.poll(100).values())
        return found

    def alerts(self):
        """The last event of each alert on the topic."""
        return {each.key.decode(): {**json.loads(each.value), "time": None} for each in self.messages("alerts")}

    def expire(self, topic):
        """Remove all that the topic holds, as retention would."""
        with self.consumer(topic) as consumer, self.kafka.admin() as admin:
            admin.delete_records(consumer.end_offsets(list(consumer.assignment())))


class Worker:
    def __init__(self, arguments, log, env=None):
        self._log, self.port = log, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*COMMAND, "worker", "--threads", "1", "--port", str(self.port), *map(str, arguments)]
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stderr=file, env={**os.environ, **(env or {})})

    @property
    def log(self):
        return self._log.read_text()

    @property
    def healthy(self):
        return get(f"{self.url}/healthz")[0] == 200

    def metric(self, name, **labels):
        """The sum of its series that have these labels."""
        families = text_string_to_metric_families(get(f"{self.url}/metrics")[1])
        series = [each for family in families for each in family.samples if each.name == f"taxastream_{name}"]
        return sum(each.value for each in series if labels.items() <= each.labels.items())

    def until(self, condition, seconds=120):
        def met():
            assert self.process.poll() is None, self.log
            return condition() or time.sleep(0.1)

        try:
            wait_for(met, seconds)
        except AssertionError as error:
            raise AssertionError(self.log) from error
        return self

    def ready(self):
        return self.until(lambda: self.healthy)

    def has_partitions(self, count):
        """Of all its topics together."""
        return self.until(lambda: get(f"{self.url}/metrics")[1].count("\ntaxastream_consumer_lag{") == count)

    def counted(self, reads, seconds=120):
        return self.until(lambda: self.metric("reads_total") >= reads, seconds)

    def idle(self):
        return self.until(lambda: not self.metric("consumer_lag"), 600)

    def wait(self, status=0):
        assert self.process.wait(600) == status, self.log
        assert "Traceback" not in self.log or status, self.log
        return self.log

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
