# The go command, its compiler and linker, and tests whose stacks grow and move. With cgo, they have
# a C library too.
export GOCACHE="$SCRATCH/cache" GOPATH="$SCRATCH/path" GOFLAGS=-buildvcs=false GOPROXY=off
cp "$INPUTS"/go/* .
# The standard library is compiled untraced, which takes most of the time.
go build testing runtime/cgo
traced go test -vet=off -count=1 -v -o work.test . >"$SCRATCH/output"
sed -E 's/[0-9.]+s\b//' "$SCRATCH/output"
