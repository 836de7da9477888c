"""Knows what things cost. It answers a peer's own calls, and none that have come further."""

app("catalogue", version = "1.0.0", max_mesh_hops = 2)

mesh.config(
    signing_key = secret("CATALOGUE_SIGNING_KEY"),
    peers = {"gateway": secret("GATEWAY_PUBLIC_KEY"), "billing": secret("BILLING_PUBLIC_KEY")},
)

Query = record("Query", sku = str)
Item = record("Item", name = str, cents = int, duty_cents = int)

ITEMS = {
    "kettle": Item(name = "Copper kettle", cents = 4900, duty_cents = 300),
    "teapot": Item(name = "Iron teapot", cents = 3200, duty_cents = 200),
    "wrap": Item(name = "Gift wrap", cents = 250, duty_cents = 0),
}

def lookup(query):
    """Finds an item by its SKU."""
    if query.sku not in ITEMS:
        fail("there is no item %s" % query.sku, code = "catalogue.unknown-sku")
    return ITEMS[query.sku]

items = tool(lookup, input = Query, output = Item, price = 0.001)

mcp.expose([items], read_only = [items], caller = auth.mesh_peer("shop"))
