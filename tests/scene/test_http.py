import subprocess
import sys

import numpy as np
import pytest
import rasterio.shutil

import rsindep
from tests.rasters import noise, write

# In a process of its own: GDAL holds the GIL for some requests.
SERVER = """
import http.server, pathlib, sys

class Ranges(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = pathlib.Path(self.path[1:].partition("?")[0])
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
