# A server that forks for each client and leaves errors by longjmp. The transactions are seeded, and
# their order does not change the balances.
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
export PATH="$bin:$PATH" PGDATA="$SCRATCH/data" PGHOST="$SCRATCH" PGUSER=nobody PGDATABASE=postgres

as_user nobody initdb --no-sync --data-checksums --auth=trust >/dev/null
traced --user nobody postgres -k "$SCRATCH" -c listen_addresses= -c fsync=off \
    >"$SCRATCH/status" 2>"$SCRATCH/log" &
server=$!
until pg_isready -q; do
    [ ! -s "$SCRATCH/status" ] || { cat "$SCRATCH/log" >&2 && exit 1; }
    sleep 0.1
done

pgbench -i -q 2>/dev/null
pgbench -n -c 4 -t 250 --random-seed=1 2>&1 | grep -E 'transactions|error|abort'
psql -X -c 'select 1 / 0' || true
psql -X -c "select count(*), sum(delta) from pgbench_history" \
    -c "select md5(string_agg(abalance::text, ',' order by aid)) from pgbench_accounts"
pg_amcheck --install-missing --heapallindexed --table 'pgbench_*'

as_user nobody pg_ctl -s -t 600 stop
wait $server
cat "$SCRATCH/status"
pg_checksums | grep Bad
sed -nE '/starting up/d; s/.*((WARNING|ERROR|PANIC):|terminated by)/\1/p' "$SCRATCH/log"
