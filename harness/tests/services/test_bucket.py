"""The store on a real S3 server."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import fsspec
import pytest

from gpuconform.errors import GpuconformError
from gpuconform.report.trust import is_own
from gpuconform.store.files import Files
from gpuconform.store.shelf import Store
from support.reports import report, run, save
from support.servers import LOOPBACK, free_ports, needing, serving

s3fs = pytest.importorskip("s3fs")
pytestmark = needing("weed")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("s3"), free_ports(8)
    keys = {"accessKey": "of-this-test", "secretKey": "of-this-test"}
    identity = {"name": "test", "credentials": [keys], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{end}" for part in ("s3", "master", "volume", "filer") for end in ("", ".grpc")
    ]
    command = f"weed server -s3 -s3.config=s3.json -dir=. -ip={LOOPBACK} -ip.bind={LOOPBACK} \
        -master.volumeSizeLimitMB=16 -master.telemetry=false -s3.port.iceberg=0".split()
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    # With keys and a region given, the client asks nobody else for them.
    options = {"endpoint_url": f"http://{LOOPBACK}:{ports[0]}", "key": keys["accessKey"]}
    options |= {"secret": keys["secretKey"], "client_kwargs": {"region_name": "us-east-1"}}

    def is_ready():
        with suppress(OSError), socket.create_connection((LOOPBACK, ports[0])):
            s3fs.S3FileSystem().mkdir("baselines")
            return True

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(fsspec.config.conf, "s3", options)
        patch.setenv("FSSPEC_S3", json.dumps(options))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        with serving(command, folder / "weed.log", is_ready):
            yield "s3://baselines"


def test_many_runners_accept_at_once(bucket, shell):
    def accept(name):
        built = run(report(), runner=name, version="0.1.0")
        return shell("accept", save(built, shell.folder / name), "--store", f"{bucket}/many")

    names = [socket.gethostname(), "gpu 1", "gpu-2"]
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(accept, names))
    assert [each.returncode for each in done] == [0] * 3, done[0].stdout
    store = Store(f"{bucket}/many")
    assert sorted(store.runners()) == sorted(names)
    fetched = store.load(*store.baselines(names[0]))
    assert fetched.devices[0].checks
    assert not is_own(fetched)


def test_of_several_writers_of_one_file_one_wins(bucket):
    files = Files(f"{bucket}/race")

    def add(number):
        with suppress(GpuconformError):
            files.add("file", b"%d" % number)
            return b"%d" % number

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(add, range(8))))
    assert winners == [files.read(["file"])["file"]]


def test_pruning_keeps_the_history(bucket, shell):
    store, built = Store(f"{bucket}/pruned"), run(report(), run_id="20200105-100000-abcdef")
    built.folder = save(built, shell.folder / "run")
    store.record(built)
    prune = ("prune", "--older-than", 30, "--store", f"{bucket}/pruned")
    assert "Removed 1 run " in shell(*prune).stdout
    assert "Removed 0 runs" in shell(*prune).stdout, s3fs.S3FileSystem().du(bucket, total=False)
    assert len(store.entries("runner-a")) == 1
