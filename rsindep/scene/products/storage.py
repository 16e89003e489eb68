"""Folders and archives behind one interface, and metadata from the web."""

import base64
import http.client
import os
import re
import tarfile
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rsindep.errors import InputError
from rsindep.geo.http import TEMPORARY_STATUSES
from rsindep.phrases import tidy_name, without_secrets

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
_IN_ARCHIVE = re.compile(
    r"/vsi(?:zip|tar)/\{?(?!/?vsi)(.+?\.(?:zip|tar|tar\.gz|tgz))\}?(?:/(.*))?", re.IGNORECASE
)
# The largest metadata files, the cloud outlines of a Sentinel-2 tile, take a few megabytes.
_MOST_BYTES = 64 * 2**20
# Three tries of 15 s, a second apart, report a stalled server within a minute.
_TRIES, _TIMEOUT_SECONDS, _PAUSE_SECONDS = 3, 15, 1


@dataclass(frozen=True)
class Storage:
    """The files of a folder or of an archive, by their relative names."""

    location: Path
    names: frozenset[str]
    is_archive: bool = False

    def gdal_name(self, name: str) -> str:
        if not self.is_archive:
            return str(self.location / name)
        return f"/vsi{'zip' if _is_zip(self.location) else 'tar'}/{self.location}/{name}"

    def title(self, name: str) -> str:
        return tidy_name(str(self.location / name))

    def local_files(self, names: Iterable[str]) -> tuple[Path, ...]:
        if self.is_archive:
            return (self.location,)
        return tuple(self.location / name for name in dict.fromkeys(names))

    def read(self, name: str) -> bytes:
        if not self.is_archive:
            return read_file(self.location / name)
        with _reading(self.location):
            if _is_zip(self.location):
                with zipfile.ZipFile(self.location) as archive, archive.open(name) as file:
                    return _within_limit(file.read(_MOST_BYTES + 1), self.title(name))
            contents = _tar_contents(self.location, version_of(self.location))
            return _within_limit(contents[name], self.title(name))


def open_folder(folder: Path) -> Storage:
    """Of its subfolders only GRANULE is listed: no other holds a product's bands."""
    with _reading(folder):
        names = {entry.name for entry in os.scandir(folder) if entry.is_file()}
    for parent, _, files in os.walk(folder / "GRANULE", followlinks=True):
        inner = Path(parent).relative_to(folder).as_posix()
        names.update(f"{inner}/{file}" for file in files)
    return Storage(folder, frozenset(names))


def open_archive(path: Path) -> Storage:
    with _reading(path):
        if _is_zip(path):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/")]
        else:
            names = list(_tar_contents(path, version_of(path)))
    return Storage(path, frozenset(names), is_archive=True)


def split_archive_name(source: str) -> tuple[Path, str] | None:
    """The local archive and the name within it, for one of GDAL's names.

    >>> archive, inner = split_archive_name("/vsizip//data/a.zip/b/c.xml")
    >>> archive.name, inner
    ('a.zip', 'b/c.xml')
    """
    found = _IN_ARCHIVE.fullmatch(source)
    return (absolute(found[1]), (found[2] or "").strip("/")) if found else None


def absolute(path: str | Path) -> Path:
    """Links are not followed: a linked band file lies beside its metadata, its target may not."""
    return Path(os.path.normpath(Path(path).absolute()))


def version_of(path: Path) -> tuple[int, int]:
    """What changes when a file or folder does, as a key for caches."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def read_file(path: Path) -> bytes:
    with _reading(path), path.open("rb") as file:
        return _within_limit(file.read(_MOST_BYTES + 1), tidy_name(str(path)))


def url_title(url: str) -> str:
    # Blanks would end the URL early, and leave the rest of a credential standing.
    return without_secrets(tidy_name(url).replace(" ", "%20"))


def read_url(url: str) -> bytes:
    for _ in range(_TRIES):
        try:
            with urllib.request.urlopen(_request(url), timeout=_TIMEOUT_SECONDS) as response:
                content = response.read(_MOST_BYTES + 1)
        except urllib.error.HTTPError as error:
            error.close()
            cause = f"HTTP status {error.code}"
            if error.code not in TEMPORARY_STATUSES:
                break
        except (ValueError, http.client.InvalidURL):  # their text repeats the whole URL
            cause = "it is not a valid URL"
            break
        except (OSError, http.client.HTTPException) as error:
            cause = tidy_name(str(getattr(error, "reason", error)))
        else:
            return _within_limit(content, url_title(url))
        time.sleep(_PAUSE_SECONDS)
    raise InputError(f"cannot read {url_title(url)}: {cause}")


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if login:
        encoded = base64.b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {encoded}")
    return request


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


# A compressed tar is listed only by unpacking all of it, so its metadata is kept from that pass.
@lru_cache(maxsize=8)
def _tar_contents(path: Path, version: tuple[int, int]) -> dict[str, bytes]:
    contents = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                is_metadata = re.search(r"MTL\.|MTD_(MSI|SAF)|MSK_CLOUDS", member.name)
                file = archive.extractfile(member) if is_metadata else None
                # GDAL, too, drops a leading "./".
                name = member.name.removeprefix("./")
                contents[name] = file.read(_MOST_BYTES + 1) if file else b""
    return contents


def _within_limit(content: bytes, title: str) -> bytes:
    if len(content) > _MOST_BYTES:
        raise InputError(f"{title} is over {_MOST_BYTES >> 20} MB, too large to be metadata")
    return content


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    title = tidy_name(str(path))
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError):
        raise InputError(f"{title} is cut short or damaged; download it again") from None
    except OSError as error:
        raise InputError(f"cannot read {title}: {error.strerror or error}") from None
    except RuntimeError as error:  # zipfile's word for a password or an unknown compression
        raise InputError(f"cannot read {title}: {tidy_name(str(error))}") from None
