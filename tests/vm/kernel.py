"""Fetches one of Debian's kernels, without installing it, and makes its initial file system."""

import lzma
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The release of Debian that has each series.
RELEASES = {"6.1": "bookworm", "6.12": "trixie"}
WITH_RELEASE = Path(__file__).resolve().parents[1] / "debian/with-release"
DOWNLOAD = "apt-get download -q $(apt-cache depends linux-image-amd64 | sed -n 's/ *Depends: //p')"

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
        subprocess.run([WITH_RELEASE, RELEASES[series], "apt", "sh", "-ec", DOWNLOAD], cwd=partial,
                       check=True)
        shutil.rmtree(partial / "apt")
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
