"""Getting a data set's files: a checksummed download, and unpacking, each whole or not at all."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from crowdanom_utils.errors import CrowdanomError


class Source(NamedTuple):
    """Where a file is published."""

    url: str
    sha256: str

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


def cache_folder() -> Path:
    """The user's cache, where downloads and unpacked archives are kept."""
    import pooch

    return Path(pooch.os_cache("crowdanom"))


def fetch(source: Source) -> Path:
    """The file in the cache, downloaded first unless it is there already."""
    import pooch

    path = cache_folder() / source.filename
    # pooch gives a download its name only once the checksum holds, so a file that is there is whole.
    if path.is_file():
        return path
    by_hand = f"Fetch it yourself and save it as {path}, or name it with --data."
    try:
        pooch.retrieve(source.url, f"sha256:{source.sha256}", path.name, path.parent, progressbar=True)
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise CrowdanomError(f"Could not download {source.url} ({cause}). {by_hand}") from error
    except ValueError as error:
        raise CrowdanomError(f"{source.url} did not match its published checksum. {by_hand}") from error
    return path


def unpack(archive: Path) -> Path:
    """A folder in the cache with the archive's contents. Each version of an archive is unpacked once."""
    status = archive.stat()
    version = repr((archive.resolve(), status.st_size, status.st_mtime_ns))
    folder = cache_folder() / f"unpacked-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            contents = Path(scratch, "contents")
            if archive.suffix.lower() == ".zip":
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(contents)  # It makes no links, and keeps every path inside.
            else:
                with tarfile.open(archive) as tar:
                    _extract(tar, contents)
            contents.rename(folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, KeyError, RecursionError) as error:
        raise CrowdanomError(
            f"{archive} is not a whole and safe archive. Delete it and download it again."
        ) from error
    except OSError as error:
        if not folder.is_dir():  # else another process unpacked it first
            raise CrowdanomError(f"Could not unpack {archive} into {folder}: {error}") from error
    return folder


def _extract(tar: tarfile.TarFile, folder: Path) -> None:
    """Write only folders and plain files, and only inside `folder`. A link to a member becomes its copy.

    `extractall` is unsafe without its `filter`, which Debian 12's Python 3.11.2 lacks.
    """
    folder.mkdir()
    for member in tar:
        path = (folder / member.name.lstrip("/")).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise tarfile.TarError(f"{member.name} lies outside the folder")
        if member.isdir():
            path.mkdir(parents=True, exist_ok=True)
        elif source := tar.extractfile(member):  # KeyError if it links to something outside.
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(source, file)
        else:
            raise tarfile.TarError(f"{member.name} is not a plain file")


def hash_files(paths: Iterable[Path], *, also: object = None) -> str:
    """A hash of the files' contents in order, and of `also` as it prints, wherever the files lie."""
    digest = hashlib.sha256(repr(also).encode())
    for path in paths:
        with path.open("rb", buffering=0) as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
