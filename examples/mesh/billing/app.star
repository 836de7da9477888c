"""Charges for an order. Two of its paths go too far, to show what the mesh refuses."""

app("billing", version = "1.0.0")

mesh.config(
    signing_key = secret("BILLING_SIGNING_KEY"),
    peers = {"gateway": secret("GATEWAY_PUBLIC_KEY"), "catalogue": secret("CATALOGUE_PUBLIC_KEY")},
)

Charge = record("Charge", sku = str, cents = field(int, min = 1), gift_wrap = bool, abroad = bool)
Receipt = record("Receipt", payment_id = str, cents = int)

place_order = a2a.remote(
    "place_order",
    url = env("GATEWAY_URL", default = "http://127.0.0.1:8081") + "/a2a",
    application = "gateway",
    start = "order",
    input = record("Order", sku = str),
    idempotent = True,
)

catalogue = mcp.server("catalogue", url = env("CATALOGUE_URL", default = "http://127.0.0.1:8083") + "/mcp", target = "catalogue")
lookup = catalogue.tool("lookup", input = record("Query", sku = str), output = record("Item", duty_cents = int))

def extras(charge):
    if charge.gift_wrap:
        place_order(sku = "wrap")  # gateway/order -> billing/charge -> gateway/order is a loop
    if charge.abroad:
        duty = lookup(sku = charge.sku).duty_cents  # one hop more than the catalogue allows
        return replace(charge, cents = charge.cents + duty)
    return charge

def pay(charge):
    run.progress("checking for fraud")
    run.charge(0.004, "tool:fraud_check")
    return Receipt(payment_id = "pay_" + run.key[:8], cents = charge.cents)

charge = workflow("charge", description = "Charges for an order.", input = Charge, output = Receipt, flow = [extras, pay])

a2a.expose([charge], caller = auth.mesh_peer({"gateway": "shop"}))
