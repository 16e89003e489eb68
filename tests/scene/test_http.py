import contextlib
import logging
import os
import signal
import subprocess
import sys
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil

import rsindep
from tests.cli.running import cli
from tests.rasters import noise, write

# In a process of its own: GDAL holds the GIL for some requests.
SERVER = """
import http.server, itertools, pathlib, time

requests, failed = itertools.count(), set()

class Ranges(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        mode, _, name = self.path[1:].partition("?")[0].rpartition("/")
        path, request = pathlib.Path(name), (self.command, self.path, self.headers["Range"])
        is_due = mode.startswith("flaky") and next(requests) % int(mode[5:]) == 0
        if is_due and request not in failed:
            failed.add(request)
            return self.send_error([429, 500, 503][len(failed) % 3])
        is_far = not self.headers.get("Range", "bytes=0-").startswith("bytes=0-")
        if {"down": True, "nomask": name.endswith(".msk"), "breaks": is_far}.get(mode):
            return self.send_error(503)
        forbidden = {"expires": is_far, "hides-mask": name.endswith(".msk")}
        if (forbidden | {"bucket": not path.is_file(), "signed": name != "a.tif"}).get(mode):
            return self.send_error(403)
        if mode == "stalls" or (mode == "stalls-later" and is_far):
            pathlib.Path("stalled").touch()
            return time.sleep(100)
        if mode == "private" and self.headers["X-Key"] != "word":
            return self.send_error(401)
        if not path.is_file():
            return self.send_error(404)
        data = whole = path.read_bytes()
        self.send_response(206 if "Range" in self.headers else 200)
        if "Range" in self.headers:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            data = whole[first : last + 1]
            self.send_header("Content-Range", f"bytes {first}-{first + len(data) - 1}/{len(whole)}")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        if self.command == "GET":
            with open("sent.log", "a") as log:
                print(len(data), file=log)
            self.wfile.write(data)

    do_HEAD = do_GET

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=tmp_path, **pipes) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.kill()


def test_a_url_is_read_by_ranges_and_its_secret_is_not_shown(server, tmp_path):
    values = noise(2, 1024, 1024)
    cog = tmp_path / "scene.tif"
    rasterio.shutil.copy(
        write(tmp_path / "a.tif", values, nodata=0), cog, driver="COG", blocksize=128
    )
    scene = rsindep.open_scene(f"{server}/scene.tif?token=secret", chunks=128)
    assert np.array_equal(scene["band_2"][:100, :100], values[1, :100, :100])
    assert np.loadtxt(tmp_path / "sent.log").sum() < cog.stat().st_size / 10
    result = scene.rsindep.independence_test()
    assert result.rho1 == rsindep.open_scene(cog).rsindep.independence_test().rho1
    assert "secret" not in repr(result.attrs) + repr(scene.attrs)
    with pytest.raises(rsindep.InputError, match=r"absent\.tif.*404") as error:
        rsindep.open_scene(f"{server}/absent.tif?token=secret")
    assert "secret" not in str(error.value)


@pytest.fixture
def masked_file(tmp_path, monkeypatch):
    """A tiled scene whose mask is a sidecar."""
    monkeypatch.setenv("GDAL_TIFF_INTERNAL_MASK", "NO")
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    values = noise(2, 512, 512)
    return write(
        tmp_path / "a.tif", values, mask=values[0] > 110, tiled=True, blockxsize=128, blockysize=128
    )


@pytest.mark.parametrize("every", [1, 10])
def test_requests_that_fail_once_change_nothing(server, masked_file, every):
    remote = rsindep.open_scene(f"{server}/flaky{every}/a.tif", chunks=128)
    assert remote.compute().equals(rsindep.open_scene(masked_file).compute())


@pytest.mark.parametrize("mode", ["down", "nomask", "breaks"])
def test_a_lasting_failure_is_one_error_with_its_status(server, masked_file, mode):
    url = f"{server}/{mode}/a.tif".replace("://", "://me:secret@")
    for _ in range(2):  # GDAL remembers what it could not fetch
        with pytest.raises(rsindep.InputError, match=r"a\.tif.*503") as error:
            rsindep.open_scene(url).compute()
    assert "secret" not in "".join(traceback.format_exception(error.value))


def test_a_password_is_never_shown_or_stored(server, masked_file, tmp_path):
    url = f"{server}/a.tif?token=secret".replace("://", "://me:secret@")
    codes = np.zeros((512, 512), "uint8")
    codes[::16, ::16] = 1 + (noise(2, 512, 512)[1, ::16, ::16] > 125)
    labels = write(tmp_path / "l.tif", codes, nodata=0)
    outputs = "-o", tmp_path / "map.tif", "--report", tmp_path / "page.html", "--json"
    quick = "--kernel", "class", "--spatial", "off"
    result = cli("classify", url, "--labels", labels, *quick, *outputs)
    cli("train", url, "--labels", url.replace("a.tif", "l.tif"), *quick, "-o", tmp_path / "model")
    scene = rsindep.open_scene(url)
    assert "secret" not in result.output + repr(scene) + repr(scene["band_1"].encoding)
    assert not [
        x for x in ("map.tif", "page.html", "model") if b"secret" in (tmp_path / x).read_bytes()
    ]


@pytest.mark.parametrize("query", ["sig=secret", "sig=a/secret", "a=1&sig=secret%3D"])
def test_no_message_of_a_library_shows_a_query(server, tmp_path, query, caplog):
    path = Path(write(tmp_path / "a.tif", noise(2, 512, 512)))
    with rasterio.open(path, "r+") as file:
        file.update_tags(note="moves the directory to the end")
    os.truncate(path, 400_000)
    caplog.set_level(logging.INFO)
    with pytest.raises(rsindep.InputError, match="TIFFReadDirectory") as error:
        rsindep.open_scene(f"{server}/a.tif?{query}")
    assert "secret" not in "".join(traceback.format_exception(error.value)) + caplog.text


def test_hdf5_prints_nothing(server, tmp_path, capfd):
    rasterio.shutil.copy(write(tmp_path / "a.tif", noise(1)), tmp_path / "a.nc", driver="netCDF")
    with contextlib.suppress(rsindep.InputError):  # GDAL may lack a privilege for this
        rsindep.open_scene(f"{server}/a.nc?sig=secret").compute()
    assert capfd.readouterr().err == ""


def test_a_range_that_is_refused_names_its_status(server, tmp_path, caplog):
    write(tmp_path / "a.tif", noise(2, 512, 512), nodata=0)
    with pytest.raises(rsindep.InputError, match=r"a\.tif: the server .* status 403"):
        rsindep.open_scene(f"{server}/expires/a.tif?sig=secret").compute()
    assert not caplog.text


def test_the_sidecars_of_a_signed_url(server, masked_file, tmp_path):
    local = rsindep.open_scene(masked_file).compute()
    assert rsindep.open_scene(f"{server}/a.tif?sig=1", chunks=256).compute().equals(local)
    with pytest.raises(rsindep.InputError, match="503"):
        rsindep.open_scene(f"{server}/nomask/a.tif?sig=1")
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand></PAMDataset>'
    )
    with pytest.raises(rsindep.InputError, match="download both"):
        rsindep.open_scene(f"{server}/again/a.tif?sig=1")


def test_a_forbidden_mask_is_an_error_unless_all_absent_files_are_forbidden(server, masked_file):
    for _ in range(2):
        with pytest.raises(rsindep.InputError, match=r"a\.tif\.msk.*403"):
            rsindep.open_scene(f"{server}/hides-mask/a.tif")
    Path(f"{masked_file}.msk").unlink()
    for name in "bucket/a.tif", "signed/a.tif?sig=1":
        assert rsindep.open_scene(f"{server}/{name}")["band_1"].notnull().all()


def test_the_settings_of_an_env_reach_other_threads(server, masked_file):
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Key: word"):
        remote = rsindep.open_scene(f"{server}/private/a.tif", chunks=256)
    assert remote.compute().equals(rsindep.open_scene(masked_file).compute())


@pytest.mark.parametrize("mode", ["stalls", "stalls-later"])
def test_a_stalled_server_ends_in_one_error(server, masked_file, monkeypatch, mode):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "1")
    [line] = cli("test", f"{server}/{mode}/a.tif", status=1).stderr.splitlines()
    assert "does not answer" in line


@pytest.mark.parametrize("mode", ["stalls", "stalls-later"])
def test_ctrl_c_ends_a_wait_for_a_server(server, masked_file, tmp_path, monkeypatch, mode):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1000")
    command = [sys.executable, "-m", "rsindep", "test", f"{server}/{mode}/a.tif"]
    # A test run that was started in the background passes on that Ctrl-C is to be ignored.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        try:
            while process.poll() is None and not (tmp_path / "stalled").exists():
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=20)[1]
            assert process.returncode == 130
        finally:
            process.kill()
