import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from helpers import fake_record, in_one_process, small_log

from nsbench.benchmark import run
from nsbench.benchmark.storage.store import Store
from nsbench.core.errors import InputError

FOLDER = Path("results")


def stored(record):
    (store := Store(FOLDER)).put(record)
    return store.path("runs", record.settings)


def test_a_later_format_is_left_alone():
    path = stored(fake_record([1, 2]))
    later = json.loads(lzma.decompress(path.read_bytes())) | {"format": 3}
    path.write_bytes(lzma.compress(json.dumps(later).encode()))
    with pytest.raises(InputError, match="later nsbench"):
        Store(FOLDER).records()
    assert path.exists()


@pytest.mark.parametrize("text", ['{"note": "mine"}', "[1, 2]", "not JSON", '{"format": 7}'])
def test_a_users_own_file_among_the_runs_is_left_alone(text):
    own = stored(fake_record([1, 2])).with_name("notes.json")
    own.write_text(text)
    assert len(Store(FOLDER, warn=pytest.fail).records()) == 1
    assert own.read_text() == text


def test_one_changed_bit_is_noticed():
    path = stored(fake_record(range(1, 500)))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert Store(FOLDER).records() == []
    assert [moved.read_bytes() for moved in FOLDER.glob("damaged/*")] == [content]


@in_one_process
def test_runs_copied_without_their_split_are_named_and_need_no_training(capsys):
    request = {"datasets": small_log("log.csv"), "samplers": "rns", "epochs": 1, "results": FOLDER}
    run(**request)
    next(FOLDER.glob("splits/*")).unlink()
    assert Store(FOLDER).records() == []
    assert "is missing, so the runs on log cannot be shown" in capsys.readouterr().out
    assert len(run(**request)) == 1
    assert "1 done, 0 left" in capsys.readouterr().out


def test_a_run_of_beautys_size_takes_under_20_kb():
    rng = np.random.default_rng(0)
    record = fake_record(np.exp(rng.uniform(0, np.log(12_101), 2_237)))
    names = [*record.curves, "valid_ndcg@10", "hardness", "coverage"]
    shares = rng.permutation(1 / (np.arange(12_101) + 50))
    sized = {
        "curves": {name: rng.random(250).round(6).tolist() for name in names},
        "top_counts": rng.multinomial(22_370, shares / shares.sum()).tolist(),
    }
    assert stored(record.model_copy(update=sized)).stat().st_size < 20_000
