#!/bin/sh
# Makes the three services' keys, starts them, places three orders, and exports what happened.
# With --keep, the services then run until Ctrl-C.
set -eu
cd "$(dirname "$0")"
out=.artifacts
mkdir -p $out
unset AGRUN_STATE

for name in gateway billing catalogue; do
    [ -f $out/keys/$name.key ] || agrun keygen --out $out/keys/$name 2>/dev/null
done
GATEWAY_PUBLIC_KEY=$(cat $out/keys/gateway.pub)
BILLING_PUBLIC_KEY=$(cat $out/keys/billing.pub)
CATALOGUE_PUBLIC_KEY=$(cat $out/keys/catalogue.pub)
SHOP_KEY=${SHOP_KEY:-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')}
export GATEWAY_PUBLIC_KEY BILLING_PUBLIC_KEY CATALOGUE_PUBLIC_KEY SHOP_KEY

pids=
trap 'kill $pids 2>/dev/null; wait' EXIT
trap 'exit 130' INT TERM

# start NAME VARIABLE ADDRESS serves one app with its own private key, and sets $url.
start() {
    : >$out/$1.log
    (
        export "$2=$(cat $out/keys/$1.key)"
        exec agrun serve "$1" --state $out/state/$1 --listen "$3" 2>>$out/$1.log
    ) &
    pid=$! pids="$pids $!"
    until url=$(sed -n 's/^listening on //p' $out/$1.log) && [ -n "$url" ]; do
        kill -0 $pid 2>/dev/null || { cat $out/$1.log >&2; exit 1; }
        sleep 0.05
    done
}

# The gateway and billing each need the other's address, so the gateway first finds a free port.
start gateway GATEWAY_SIGNING_KEY 127.0.0.1:0
export GATEWAY_URL="$url"
first=$pid
start catalogue CATALOGUE_SIGNING_KEY 127.0.0.1:0
export CATALOGUE_URL="$url"
start billing BILLING_SIGNING_KEY 127.0.0.1:0
export BILLING_URL="$url"
kill $first && wait $first || true
pids=${pids#" $first"}
start gateway GATEWAY_SIGNING_KEY "${GATEWAY_URL#http://}"

order() {
    printf '\n%s\n' "$1"
    curl -sS --fail-with-body --noproxy '*' -H "Authorization: Bearer $SHOP_KEY" -d "{\"input\": $2}" "$GATEWAY_URL/a2a/execute"
}
order "An order, priced by the catalogue and charged by billing:" '{"sku": "kettle", "quantity": 2}'
order "Billing calls the gateway back, which is a loop:" '{"sku": "teapot", "gift_wrap": true}'
order "Billing calls the catalogue, which is a hop too many:" '{"sku": "teapot", "abroad": true}'

for name in gateway billing catalogue; do
    agrun records export --app $name --state $out/state/$name --all-tenants
done >$out/records.jsonl
printf '\n'
agrun check --federation federation
printf '\nTo see it: agrun hub ui %s/federation %s/%s/records.jsonl\n' "$PWD" "$PWD" $out

if [ "${1:-}" = --keep ]; then
    printf 'The gateway is at %s/a2a, and its key is %s\n' "$GATEWAY_URL" "$SHOP_KEY"
    wait
fi
