"""Downloads, from a server on loopback."""

import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import in_one_process

from nsbench.benchmark.cli import main
from nsbench.core.errors import UnavailableError
from nsbench.datasets import InputError, load
from nsbench.datasets.catalogue import SOURCES

SEQUENCES = "".join(
    f"{u} " + " ".join(str((u + i) % 20) for i in range(6)) + "\n" for u in range(40)
)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.requests <= self.server.failures:
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Makes a built-in data set come from this server."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))

    def install(name, body):
        server.body, server.cut, server.requests, server.failures = body, None, 0, 0
        checksum = f"sha256:{hashlib.sha256(body).hexdigest()}"
        downloads = [
            replace(one, url=f"http://127.0.0.1:{server.server_port}/{one.file}", checksum=checksum)
            for one in SOURCES[name].downloads
        ]
        monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], downloads=downloads))
        return server

    yield install
    server.shutdown()
    server.server_close()


def test_one_download_serves_everyone_and_later_offline_calls(serve):
    server = serve("toys", SEQUENCES.encode())
    with ThreadPoolExecutor(4) as pool:
        assert {data.summary.kept.users for data in pool.map(load, ["toys"] * 4)} == {40}
    assert load("toys", offline=True).summary.kept.users == 40
    assert server.requests == 1


def test_a_broken_or_wrong_download_leaves_nothing(serve):
    server = serve("toys", SEQUENCES.encode())
    server.cut = 100
    with pytest.raises(UnavailableError, match="download failed"):
        load("toys")
    server.cut, server.body = None, b"other"
    with pytest.raises(UnavailableError, match="hash"):
        load("toys")
    assert [path for path in Path("cache").iterdir() if path.suffix != ".lock"] == []
    server.body = SEQUENCES.encode()
    assert load("toys").summary.kept.users == 40


def test_a_download_is_tried_three_times(serve):
    server = serve("toys", SEQUENCES.encode())
    server.failures = 5
    with pytest.raises(UnavailableError, match="download failed: 503"):
        load("toys")
    assert server.requests == 3
    assert load("toys").summary.kept.users == 40
    assert server.requests == 6


def test_a_data_set_of_three_files_has_a_folder_of_its_own(serve):
    rows = "".join(f"{u}\t{(u + t) % 20}\t{t}\n" for u in range(40) for t in range(6))
    serve("beauty-timed", rows.encode())
    with pytest.raises(UnavailableError, match=r"train.txt and put it in data.beauty-timed"):
        load("beauty-timed", "data", offline=True)
    summary = load("beauty-timed", split="temporal", valid_share=0.2, test_share=0.1).summary
    assert (summary.read.events, summary.kept.events) == (720, 240)
    assert len(list(Path("cache/beauty-timed").glob("*.txt"))) == 3


def test_the_data_folder_comes_first_and_is_only_read(serve):
    server, file = serve("toys", SEQUENCES.encode()), Path("data/Toys_and_Games.txt")
    file.parent.mkdir()
    file.write_text(SEQUENCES)
    assert load("toys", "data").summary.kept.users == 40
    file.write_text(SEQUENCES[1:])
    with pytest.raises(InputError, match="wrong hash"):
        load("toys", "data")
    assert (server.requests, list(file.parent.iterdir())) == (0, [file])


@in_one_process
def test_a_missing_data_set_is_named_and_the_others_run(capsys):
    Path("data").mkdir()
    Path("results/local/failures").mkdir(parents=True)
    arguments = "--offline --data-dir data --datasets toys synthetic --samplers rns --epochs 1"
    assert main(arguments.split()) == 1
    message = capsys.readouterr().err
    assert "Toys_and_Games.txt and put it in data" in message
    assert "Tracebacks" not in message
    assert pd.read_csv("reports/local/runs.csv")["dataset"].tolist() == ["synthetic"]


def test_kuairand_from_its_archive_layout(serve):
    header = "user_id,video_id,date,hourmin,time_ms,is_click,is_like,is_follow,is_comment,"
    header += "is_forward,is_hate,long_view,play_time_ms,duration_ms,profile_stay_time,"
    header += "comment_stay_time,is_profile_enter,is_rand,tab"
    users, steps = np.divmod(np.arange(30 * 8), 8)
    log = pd.DataFrame(0, range(len(users)), header.split(","))
    log = log.assign(user_id=users, video_id=(users + steps) % 15, is_click=(steps < 6) * 1)
    log["time_ms"] = 1_650_000_000_100 - steps
    logs = {
        "log_random_4_22_to_5_08_pure.csv": log[steps % 2 == 0],
        "log_standard_4_22_to_5_08_pure.csv": log[steps % 2 == 1],
        "log_standard_4_08_to_4_21_pure.csv": log.assign(video_id=99),
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, rows in logs.items():
            rows.to_csv(name, index=False)
            archive.add(name, f"KuaiRand-Pure/data/{name}")
    serve("kuairand", packed.getvalue())
    data = load("kuairand")
    assert str(data.summary.kept) == "30 users, 15 items, 180 events"
    user = int(data.split.user_ids[data.split.train.users[0]])
    items = [int(data.split.item_ids[item]) for item in data.split.train.sequences[0]]
    assert items == [(user + step) % 15 for step in range(5, -1, -1)]
