# Git maps the files that it hashes, and here some of them are files that it is running.
export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.org GIT_AUTHOR_DATE='1700000000 +0000'
export GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.org
export GIT_COMMITTER_DATE="$GIT_AUTHOR_DATE" GIT_INDEX_FILE="$SCRATCH/index"

git init -q -b main
cp -r "$INPUTS" sources
traced git hash-object -w "$LOADER" "$LIBC" "$(command -v git)"
traced git --work-tree="${LIBC%/*}" add "$LIBC" "$LOADER"
traced git add sources
traced git commit -m first
echo more >>sources/primes.c
traced git commit -m second sources
traced git log --stat
traced git -c pack.threads=1 repack -ad
traced git fsck --strict --full
