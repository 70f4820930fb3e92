"""Make format-N.tar.xz: one of each thing that users store, written by the commit that released that format.

usage: python tests/released/make.py N      Needs Java and Maven. An archive that is committed is never made again.

All barcodes are synthetic and all reads simulated. The archive holds:

    inputs/           references, a sheet, a watchlist, and reads in an early and a late half
    built.lib         a library of the references
    finished/         the OUT of the early reads, with a mark on one alert
    killed/           the same, killed before the run ended
    resumed/          killed/, after the same command has read the late half too
    worker/           the OUT of a worker that was killed while reads waited for those fed before them
    worker_resumed/   the run's folder, after the same command has had the late half too
    messages/         TOPIC.pickle: what each topic held at the kill, as (partition, ms, key, value, headers);
                      late_TOPIC.pickle: what it gained afterwards
"""

import json
import os
import pickle
import shutil
import sys
import tarfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.barcodes import ANIMALS, barcode_of, lineage_of, sintax
from support.kafka import BrokerSettings, LocalKafka, Topics, free_port, get
from support.released import OPTIONS, PARTITIONS, PREFIX, RUN, TOPICS, WEBHOOK, archive_of, release_environment
from support.runs import FORWARD, REVERSE, dna, final_alerts, put, start, taxastream, wait_for
from support.survey import bee, fastq_of, fly, mixed, reads_of, relative, stranger

ROOT = Path("/tmp/taxastream-released")  # a store names its input, so this path is in the archive
SHEET = f"""barcode,alias,type,site,date,forward_tag,reverse_tag,forward_primer,reverse_primer
barcode01,Mühle,test_sample,North field,2024-05-13,,,,
barcode02,Pond,test_sample,,,,,,
barcode03,Blank,negative_control,,,,,,
barcode04,Tagged,test_sample,,,{dna(13, "tag")},,{FORWARD},{REVERSE}
"""


class Accepting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()


def run(*arguments):
    result = taxastream(*arguments)
    assert result.returncode == 0, result.stderr


def write_inputs():
    records = [(lineage_of(name), relative(barcode_of(name), far)) for name in ANIMALS for far in (0, 0.003, 0.006)]
    put(Path("inputs/references.fasta"), sintax(records))
    put(Path("inputs/sheet.csv"), SHEET)
    put(Path("inputs/watchlist.txt"), "Drosophila suzukii\n")
    samples = {  # each barcode's early and late reads
        "barcode01": {fly(): (30, 15), stranger(): (14, 20), stranger(1): (2, 9)},
        "barcode02": {bee(): (12, 4), stranger(2): (28, 0)},
        "barcode03": {bee(): (4, 1)},
        "barcode04": {stranger(): (5, 8)},
    }
    for half, folder in enumerate(("early", "late")):
        for seed, (sample, counts) in enumerate(samples.items(), 10 * half):
            reads = mixed(*(reads_of(barcode, both[half], seed=seed) for barcode, both in counts.items() if both[half]))
            text = fastq_of(reads).replace("@r", f"@{sample}-{folder}-")
            put(Path("inputs", folder, sample, f"{half}.fastq"), text)


def write_runs():
    shutil.copytree("inputs/early", "reads")
    options, port = [*OPTIONS, "--webhook", WEBHOOK], free_port()
    run("classify", "reads", "-o", "finished", *options)
    reads = json.loads(Path("finished/summary.json").read_text())["reads"]
    with start("watch", "reads", "-o", "killed", "--port", port, *options) as watching:
        url = f"http://127.0.0.1:{port}/api"
        wait_for(lambda: f'"reads":{reads}' in get(f"{url}/status")[1])
        time.sleep(6)  # the tables are written
        mark = urllib.request.Request(f"{url}/alerts/{min(final_alerts(Path('killed')))}/mark", method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(mark, b'{"mark": "dismissed"}').close()
        watching.kill()
    shutil.copy("killed/marks.json", "finished")
    shutil.copytree("killed", "resumed")
    shutil.copytree("inputs/late", "reads", dirs_exist_ok=True)
    run("classify", "reads", "-o", "resumed", *options)
    shutil.rmtree("reads")


def write_worker(topics):
    def save(name, topic, without=()):
        held = [(m.partition, m.timestamp, m.key, m.value, m.headers) for m in topics.messages(topic)]
        put(Path("messages", f"{name}.pickle"), pickle.dumps([each for each in held if each not in without], 5))
        return held

    def numbered(first):
        headers = {"run": RUN.encode(), "batch_id": f"taxastream/{'0' * 32}/{first}".encode()}
        after = {"after": f"taxastream/{'0' * 32}/{first - 1}".encode()} if first else {}
        return b"Ditch", fastq_of(reads_of(bee(), 6, seed=first)).encode(), headers | after

    unkeyed = "".join(
        f"@unkeyed{at} barcode=barcode0{5 + at % 2}\n{bases}\n+\n{qualities}\n"
        for at, (_, bases, qualities) in enumerate(reads_of(fly(), 4))
    )
    topics.feed("inputs/early", "--samples", "inputs/sheet.csv", "--run", RUN)
    topics.send(
        numbered(6),
        (None, unkeyed.encode(), {"run": RUN.encode(), "batch_id": b"of another producer"}),
        (b"Pond", b"no reads", {"run": b"spoilt"}),
    )
    worker = topics.worker("-o", "worker", *OPTIONS).ready().idle()
    time.sleep(12)  # the tables are written
    worker.kill()
    early = {topic: save(topic, topic) for topic in TOPICS}
    shutil.copytree("worker", "worker_again", symlinks=True)
    topics.feed("inputs/late", "--samples", "inputs/sheet.csv", "--run", RUN)
    topics.send(numbered(0))
    topics.work("-o", "worker_again", *OPTIONS)
    for topic in TOPICS:
        save(f"late_{topic}", topic, early[topic])
    shutil.move(f"worker_again/runs/{RUN}", "worker_resumed")
    shutil.rmtree("worker_again")


def main(version):
    shutil.rmtree(ROOT, ignore_errors=True)
    (made := ROOT / "made").mkdir(parents=True)
    os.chdir(made)
    write_inputs()
    os.environ |= release_environment(version, ROOT / "release")
    receiver = HTTPServer(("127.0.0.1", urlsplit(WEBHOOK).port), Accepting)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    run("library", "build", "inputs/references.fasta", "-o", "built.lib")
    shutil.rmtree("built.lib.report")
    write_runs()
    with LocalKafka(ROOT) as kafka:
        write_worker(Topics(kafka, BrokerSettings(broker=kafka.address, prefix=PREFIX, partitions=PARTITIONS), ROOT))
    with tarfile.open(archive_of(version), "w:xz") as archive:
        for path in sorted(made.iterdir()):
            archive.add(path.name, filter=lambda member: None if member.name.endswith("report.html") else member)
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main(int(sys.argv[1]))
