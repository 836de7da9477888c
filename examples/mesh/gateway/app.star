"""Takes an order, has the catalogue price it over MCP, and has billing charge for it over A2A."""

app("gateway", version = "1.0.0")

mesh.config(
    signing_key = secret("GATEWAY_SIGNING_KEY"),
    peers = {"billing": secret("BILLING_PUBLIC_KEY"), "catalogue": secret("CATALOGUE_PUBLIC_KEY")},
)

Order = record(
    "Order",
    sku = str,
    quantity = field(int, min = 1, default = 1),
    gift_wrap = field(bool, default = False),
    abroad = field(bool, default = False),
)
Confirmed = record("Confirmed", payment_id = str, cents = int)
Held = record("Held", code = str, reason = str)

# What the gateway needs of the other two. `agrun check --federation` holds them to it.
Query = record("Query", sku = str)
Item = record("Item", cents = int)
Charge = record("Charge", sku = str, cents = field(int, min = 1), gift_wrap = bool, abroad = bool)
Receipt = record("Receipt", payment_id = str, cents = int)

catalogue = mcp.server("catalogue", url = env("CATALOGUE_URL", default = "http://127.0.0.1:8083") + "/mcp", target = "catalogue")
lookup = catalogue.tool("lookup", input = Query, output = Item)

charge = a2a.remote(
    "charge",
    url = env("BILLING_URL", default = "http://127.0.0.1:8082") + "/a2a",
    application = "billing",
    start = "charge",
    input = Charge,
    output = Receipt,
    idempotent = True,
)

def price(order):
    cents = lookup(sku = order.sku).cents * order.quantity
    return Charge(sku = order.sku, cents = cents, gift_wrap = order.gift_wrap, abroad = order.abroad)

def confirm(receipt):
    return Confirmed(payment_id = receipt.payment_id, cents = receipt.cents)

def hold(error):
    return Held(code = error.code, reason = error.message)

order = workflow(
    "order",
    description = "Prices an order and charges for it.",
    input = Order,
    output = one_of(Confirmed, Held),
    budget = budget(0.05),
    deadline = "2m",
    flow = [
        price,
        step([charge, confirm], name = "pay", on_error = {"limit.mesh-loop": hold, "limit.hops": hold}),
    ],
)

a2a.expose([order], caller = [auth.api_keys({secret("SHOP_KEY"): "shop"}), auth.mesh_peer({"billing": "shop"})])
