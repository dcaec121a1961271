#!/bin/sh
# usage: make-deb.sh WORK VERSION OUTPUT_DIRECTORY
# Packs the installation in WORK/debian/tracer. DEBFULLNAME and DEBEMAIL name the maintainer.
set -eu
umask 022
cd "$1"
root=debian/tracer

strip --remove-section=.comment $root/usr/bin/tracer
gzip -9n $root/usr/share/man/man1/tracer.1

# dpkg-shlibdeps wants a source package's control file, though it needs nothing from it.
touch debian/control
libraries=$(dpkg-shlibdeps -O $root/usr/bin/tracer)
size=$(du -sk $root | cut -f1)

mkdir $root/DEBIAN
(cd $root && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
# libdebuginfod is loaded only for --debuginfod, and the compiler runs only for --header.
cat >$root/DEBIAN/control <<END
Package: tracer
Version: $2
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-$(id -un)@localhost}>
Installed-Size: $size
Depends: ${libraries#shlibs:Depends=}
Recommends: libdebuginfod1
Suggests: gcc | c-compiler
Section: devel
Priority: optional
Description: eBPF function tracer for unmodified programs
 Records the function calls of C, C++, Rust and Go programs, with their
 arguments and results, and makes reports from the records. Recording needs
 Linux 6.1 or later with BTF.
END
dpkg-deb --root-owner-group --build $root "$3"
