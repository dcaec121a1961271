"""Fetches one of Debian's kernels, without installing it, and makes its initial file system."""

import lzma
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The package that depends on the newest kernel of each series, on Debian 12.
METAPACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}

# In the order of loading. A kernel has some of them built in, or no longer needs them.
MODULES = ("virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci "
           "virtio_console netfs fscache 9pnet 9pnet_virtio 9p overlay").split()


@dataclass
class Kernel:
    """An unpacked package."""

    directory: Path

    @property
    def image(self) -> Path:
        return next(self.directory.glob("boot/vmlinuz-*"))

    def module(self, name: str) -> bytes | None:
        for file in self.directory.rglob(f"{name}.ko*"):
            return lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        return None


def package_of(series: str) -> str:
    metapackage = METAPACKAGES[series]
    listing = subprocess.run(["apt-cache", "depends", metapackage], capture_output=True, text=True)
    for word in listing.stdout.split():
        if word.startswith(f"linux-image-{series}."):
            return word
    raise SystemExit(f"apt knows no {metapackage} for Linux {series}: "
                     "this needs Debian 12's package lists (apt-get update)")


def unpack(archive: Path, into: Path) -> None:
    """Takes out the image and the folders that hold the modules for booting."""
    wanted = ["./boot", "*/drivers/*virtio*", "*/net/9p/*", "*/kernel/fs/*"]
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as files:
        subprocess.run(["tar", "-x", "-C", into, "--wildcards", *wanted], stdin=files.stdout,
                       check=True)


def fetch(series: str, cache: Path) -> Kernel:
    directory = cache / f"linux-{series}"
    if not directory.exists():
        partial = cache / f"linux-{series}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        subprocess.run(["apt-get", "download", "-q", package_of(series)], cwd=partial, check=True)
        archive = next(partial.glob("*.deb"))
        unpack(archive, partial)
        archive.unlink()
        partial.rename(directory)
    return Kernel(directory)


def make_initramfs(kernel: Kernel, files: dict[str, bytes], directory: Path) -> Path:
    """An archive of busybox, the modules and `files`, all executable."""
    files = files | {"busybox": Path(shutil.which("busybox") or "busybox").read_bytes()}
    for place, name in enumerate(MODULES):
        if module := kernel.module(name):
            files[f"{place:02}-{name}.ko"] = module
    directory.mkdir()
    for name, contents in files.items():
        (directory / name).write_bytes(contents)
        (directory / name).chmod(0o755)
    archive = directory.with_suffix(".cpio")
    archive.write_bytes(subprocess.check_output(
        ["cpio", "--quiet", "-o", "-H", "newc"], input="\n".join(files).encode(), cwd=directory))
    return archive
